# Shared by all commands.
cache: null # for mouths, graphs and the synthetic corpus; null is the user's cache folder

hydra:
  run:
    dir: .
  sweep:
    dir: ${either:${oc.select:out,null},runs/sweep-${now:%Y%m%d-%H%M%S-%f}}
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
