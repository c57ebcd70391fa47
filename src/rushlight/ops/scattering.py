"""Gathering and scattering along a dim."""
