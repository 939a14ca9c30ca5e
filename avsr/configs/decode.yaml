defaults:
  - common
  - search
  - weights
  - _self_
  - corpus: null
  - fusion: best
  - override hydra/sweeper: portions
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

model: ???
device: auto # cpu, cuda or cuda:N
input: null # a recording or a folder of them; or name a corpus
mouth_only: null # whether the picture is just the mouth; null is as for the corpus, or else as in training
split: test # of a corpus: train, dev, test or all
out: null
overwrite: false # replace a sweep, or another kind of run, that is already in `out`
format: [] # to print, or to add to `out`: kaldi, ctm, srt, vtt, textgrid, jsonl, or a list of them
lexicon: null # entries to add to the model's, or to replace them
lm: null # in place of the model's language model
grammar: true # false lets any word follow any other
nbest: 0 # sentences to list for each recording
shards: 1 # with -m, jobs that share the utterances
save_best: false # after a sweep on dev, keep its best points in the model

noise:
  snr: null # in dB, or clean

hydra:
  help:
    header: Recognise the speech in a file, a folder or a corpus.
  callbacks:
    sweep:
      _target_: avsr.cli.sweep.SweepCallback
