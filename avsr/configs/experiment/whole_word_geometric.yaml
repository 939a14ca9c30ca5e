# @package _global_
# The system of Potamianos et al., with geometric features.
defaults:
  - whole_word_dwt
  - _self_

vision:
  features: geometric
