"""Gaussian mixtures, state tying, and how each is estimated."""
