defaults:
  - common
  - search
  - _self_
  - corpus: null
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

out: null # null is a new folder in runs/, or that of a stopped run with the same options
overwrite: false # replace a run that is already in `out`
device: auto # cpu, cuda or cuda:N
resume: false # go on from the checkpoints in `out` with other trainer options; a stopped run goes on by itself
seed: 0
language: null # en, fr or other; null is en, or that of `init`
lexicon: null # null is the language's own pronunciations
lm: null # an ARPA file, text, a word list or a slot grammar; null is the corpus's grammar, or else its transcripts
init: null # a model to adapt, in place of training a new one
bootstrap: null # a model, perhaps of another corpus, whose segmentation starts the audio model

adaptation:
  prior_frames: 10 # how many frames a Gaussian's old mean counts for
  epochs: 12 # at most trainer.max_epochs
  rate: 0.001

noise:
  train_file: null # to train and tune in; null makes noise as for noise.file, and babble to augment with
  matched: false # also train a model in the noise at each SNR
  snrs: [clean, 26, 18.9, 13.8, 9.55, 5, 0, -5] # to tune and test at

hmm:
  units: phonemes # or words
  word_states: 8 # of a whole word
  tied_states: null # at most; null grows with the corpus, from 400
  components: null # Gaussians a state, at most; null is 10, or up to 16 for a large corpus in noise
  silence_components: null # null is as for speech
  monophone_passes: 12
  triphone_passes: 16
  transition_scale: 0.1

audio:
  features: learned # or mfcc
  cepstra: 10 # for alignment and for mfcc, each with two derivatives
  context: null # of the learned features: wide or narrow; null is wide if the transcripts repeat few words
  augment: true # false trains the audio model on clean audio only

vision:
  features: learned # or pca, dwt, dct or geometric
  model: heads # which vote on phonemes; or mixtures, as for the audio
  fields: false # split interlaced frames into their fields
  centre: file # before PCA; or speaker
  variance: 0.99 # kept by PCA

heads:
  landmarks: 256
  sharpness: 1.0 # the RBF kernel's gamma, times the mean squared distance between mouths
  ridge: 1.0e-5
  min_frames: 100 # a phoneme seen in fewer is ballooned

evidence:
  votes: soft # or hard
  reliability: 1.0 # below 1, the video is discounted
  untrained: neutral # or plausible, as in equation 10
  learned: true # add a head for the tied states, and train through the fusion layer

learning:
  batch_size: 16
  rate: 0.004
  fusion_epochs: 4 # at most trainer.max_epochs
  workers: null # processes that prepare batches; null is none on a CPU, and up to 8 for a GPU

gpd:
  epochs: 0 # of discriminative training, at most, and at most trainer.max_epochs
  rate: 0.02
  patience: 4 # epochs with no gain on dev, after which it stops

# Any argument of lightning.Trainer may be given as trainer.NAME=VALUE.
trainer:
  max_epochs: 45
  log_every_n_steps: 10

tuning:
  lambda_a: [0.01, 0.03, 0.1, 0.3]
  lambda_v: [0.1, 0.3, 1, 3, 10]
  lm_weight: [0.35, 0.5, 0.7, 1, 1.4, 2, 2.8]
  word_penalty: [-4, -2, -1, 0, 1, 2, 4, 8]
  utterances: 300 # of dev, at most

hydra:
  help:
    header: Train a recogniser, tune it on dev and test it. The model goes to out/model.
