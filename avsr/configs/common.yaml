# Shared by training and decoding.
overwrite: false # replace a model or a sweep that is already in `out`
device: auto # cpu, cuda or cuda:N
cache: null # for mouths and the synthetic corpus; null is the user's cache folder

noise:
  file: null # to test in; null makes babble from the corpus's training speech
  seed: 0 # of babble that is made

hydra:
  run:
    dir: .
  sweep:
    dir: ${either:${out},runs/sweep-${now:%Y%m%d-%H%M%S-%f}}
  output_subdir: null
  job:
    chdir: false
  help:
    template: |
      ${hydra.help.header}

      Choose with group=option:

      $APP_CONFIG_GROUPS
      Set with key=value, and sweep with -m key=a,b:

      $CONFIG
