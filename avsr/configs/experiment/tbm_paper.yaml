# @package _global_
# The system of Foucher et al.
vision:
  centre: speaker
  variance: 0.95

evidence:
  votes: hard
  reliability: 1.0
  untrained: plausible
