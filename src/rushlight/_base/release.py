"""Which release this is. The build reads this file too."""

__version__ = "0.1.0"
