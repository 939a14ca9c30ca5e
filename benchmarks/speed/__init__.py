"""Every stage on the CPU, beside its peer."""
