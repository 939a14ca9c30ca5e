# @package _global_
# The system of Potamianos et al., with wavelet features.
hmm:
  units: words
  components: 2
  silence_components: 16
  monophone_passes: 16

audio:
  features: mfcc
  cepstra: 13
  augment: false

vision:
  features: dwt
  model: mixtures
  fields: true

gpd:
  epochs: 12

noise:
  kind: same_speaker
  matched: true
  snrs: [clean, 20, 10, 5, 0, -5]

tuning:
  lambda_a: [0.001, 0.003, 0.01, 0.03, 0.1, 0.3]
  lambda_v: [0.03, 0.1, 0.3, 1, 3]
