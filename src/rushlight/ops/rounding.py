"""Rounding to whole numbers."""
