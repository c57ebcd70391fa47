"""Changing a tensor's size or storage in place."""
