"""What everything else stands on: dtypes, devices, settings, checks and names."""
