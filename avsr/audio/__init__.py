"""Samples to features at 100 Hz, and noise to test them in."""
