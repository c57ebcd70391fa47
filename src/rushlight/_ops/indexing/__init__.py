"""Reading and writing at tensors of indices."""
