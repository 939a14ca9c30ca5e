# Finds its own weights, and is never told the SNR.
mode: auto
