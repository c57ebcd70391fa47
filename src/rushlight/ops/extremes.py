"""The largest and smallest elements, and where they are."""
