"""The package's top level: what loads on first use, what is absent, and what is old."""
