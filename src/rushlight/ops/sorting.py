"""Sorting, ranks and binary search."""
