"""Flipping, rolling and repeating."""
