layout: synthetic
path: null # where to write it; null is the cache
utterances: 400
text: null # a file of sentences to choose from; null is random digits
mouth_only: true
seed: 0 # of the sentences and the split
test_speakers: []
dev_speakers: []
