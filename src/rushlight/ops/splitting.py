"""Splitting a tensor into views."""
