# The mode that did best on dev at the SNR, given or estimated.
mode: null
