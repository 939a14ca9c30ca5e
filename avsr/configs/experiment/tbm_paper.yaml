# @package _global_
# The system of Foucher et al.
audio:
  features: mfcc
  augment: false

vision:
  features: pca
  centre: speaker
  variance: 0.95

heads:
  landmarks: 512

evidence:
  votes: hard
  reliability: 1.0
  untrained: plausible
  learned: false

tuning:
  lambda_a: [0.001, 0.003, 0.01, 0.03, 0.1, 0.3]
  lambda_v: [0.03, 0.1, 0.3, 1, 3, 10, 30, 100]
