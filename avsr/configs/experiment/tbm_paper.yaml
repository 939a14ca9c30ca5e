# @package _global_
# The system of Foucher et al.
audio:
  features: mfcc
  augment: false

vision:
  features: pca
  centre: speaker
  variance: 0.95

evidence:
  votes: hard
  reliability: 1.0
  untrained: plausible
  learned: false
