defaults:
  - common
  - _self_
  - corpus: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

language: en # fr or other
lexicon: null # null is the language's own pronunciations
video: true # false reads only the sound, which is far quicker

hydra:
  help:
    header: Read every file of a corpus, and list all that would spoil training or testing.
