"""Views and copies in other shapes."""
