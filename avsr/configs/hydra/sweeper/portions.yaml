_target_: hydra_plugins.avsr_sweeper.PortionSweeper
merges: true
max_batch_size: null
params: null
