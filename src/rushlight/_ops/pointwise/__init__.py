"""Arithmetic and elementary functions, an element at a time."""
