"""What a trained system consists of, how it scores recordings, and how it is saved."""
