mode: audio
