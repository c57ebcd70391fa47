"""What runs along dims: totals, extremes, norms, scans and histograms."""
