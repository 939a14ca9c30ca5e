mode: bayesian
