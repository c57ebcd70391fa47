"""Quotients and remainders."""
