# The last stage of the shipped weights' training. docs/model-card.md has the commands.
haze:
  room: 25
  thin: 23
  smog: 14
  smoke: 12
  clear: 9
train:
  steps: 16000
  batch: 32
  lr: 0.001
  weight_decay: 0.06
  average: 0.998
  seed: 2
  workers: 0
  reuse: 1
  cache_mb: 4000
  validate_every: 2000
  validation_images: 280
