_target_: hydra_plugins.avsr_sweeper.PortionSweeper
max_batch_size: null
params: null
