"""CUDA checked against the CPU, and then timed. It needs no data and no network."""
