"""The same elements in new memory."""
