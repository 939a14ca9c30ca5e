defaults:
  - common
  - _self_
  - corpus: null
  - override hydra/sweeper: portions
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

out: null # for a launcher's logs
language: en # fr or other
shards: 1 # with -m, jobs that share the files
vision: # as the training will have them
  features: learned # or pca, dwt, dct or geometric
  fields: false

hydra:
  help:
    header: Cut the mouths of a corpus into the cache, where training and decoding will find them.
