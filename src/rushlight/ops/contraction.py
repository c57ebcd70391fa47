"""Sums of products over named dims."""
