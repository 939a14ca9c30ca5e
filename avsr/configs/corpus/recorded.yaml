layout: recorded
path: ???
microphone: 1 # up to 4
mouth_only: false # true if the picture is just the mouth
seed: 0 # of the split, where the corpus has none
test_speakers: [] # to test on unseen speakers
dev_speakers: []
