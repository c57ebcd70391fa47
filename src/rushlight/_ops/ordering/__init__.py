"""Sorting, and what rests on it."""
