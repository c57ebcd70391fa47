"""Distinct values and histograms."""
