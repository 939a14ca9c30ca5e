# Shared by training and decoding.
ngram: # for a language model that is estimated from text
  order: 3
  words: 60000 # the commonest, at most
  size: 400000 # n-grams longer than one word, at most

beam: # on a large graph
  width: 13.0
  tokens: 4000 # a frame, at most

noise:
  file: null # to test in; null makes noise from the corpus's speech
  kind: babble # of noise that is made; or same_speaker, who talks on in the background
  seed: 0 # of noise that is made
