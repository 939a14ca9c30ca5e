# Shared by the commands that apply a model. What is null comes from the model's tuning.
fusion:
  mode: null
  lambda_a: null
  lambda_v: null
  lm_weight: null
  word_penalty: null
  snr: null # whose weights to use; null is noise.snr if that is given, or else an estimate for each file
