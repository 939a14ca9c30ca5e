# The best mode, never told the SNR.
mode: null
snr: estimate
