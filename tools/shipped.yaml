# The estimator's stage of the shipped weights' training. docs/model-card.md has the commands.
model: {trim_bars: true, local_colour: true, detail_pooling: true, detail_opacity: 0.4, tone: true}
train:
  part: estimator
  steps: 6000
  batch: 24
  unlabelled_batch: 5
  lr: 0.0011
  weight_decay: 0.06
  average: 0.997
  workers: 0
  reuse: 1
  cache_mb: 4000
  validate_every: 1500
  validation_images: 180
