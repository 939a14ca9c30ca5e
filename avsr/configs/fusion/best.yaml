# The model's best: auto if its fusion is learned, or else the mode that did best on dev at the SNR.
mode: null
