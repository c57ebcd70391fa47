"""Normalised exponentials."""
