defaults:
  - common
  - weights
  - _self_
  - corpus: null
  - fusion: best
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

model: ???
device: auto # cpu, cuda or cuda:N
input: null # one recording; or name a corpus
text: null # what is said in `input`
mouth_only: null # whether the picture is just the mouth; null is as for the corpus, or else as in training
split: all # of a corpus: train, dev, test or all
out: null
format: [] # to print, or to add to `out`: kaldi, ctm, srt, vtt, textgrid, jsonl, or a list of them
lexicon: null # entries to add to the model's, or to replace them

hydra:
  help:
    header: Find when each word and phoneme of a transcript is spoken.
