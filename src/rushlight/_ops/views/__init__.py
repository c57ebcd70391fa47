"""Other ways to look at the same memory."""
