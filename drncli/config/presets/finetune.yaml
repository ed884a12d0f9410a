# A short run from trained weights. `drn train --init` uses it for a model of the default kind.
extends: default
train:
  steps: 400
  lr: 0.001
  warmup: 10
  average: 0.95
  validation_share: 0.1
  cache_mb: 2048
  validate_every: 50
