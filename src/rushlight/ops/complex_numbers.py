"""Making complex numbers, and their angles."""
