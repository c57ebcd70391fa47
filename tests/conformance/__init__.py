"""Replays the samples of PyTorch's operator database on both libraries, and compares."""
