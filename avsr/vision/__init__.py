"""Video frames to mouth features at the audio's frame rate."""
