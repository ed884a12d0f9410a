# The first run of the shipped `paper` weights, for t and A. docs/benchmarks.md has the commands.
extends: paper-quick
model:
  drn: false
  residual: false
loss:
  image: 2
  perceptual: 0
  reconstruction: 0
train:
  part: estimator
  steps: 4100
  crop: 32
  crop_share: 0.02
  lr: 0.0012
  workers: 0
  cache_mb: 11000
  validation_images: 100
