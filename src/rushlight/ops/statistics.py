"""Variances and covariances."""
