# The second run of the shipped `paper` weights, for the enhancement, the DRN and the fusion.
extends: paper-quick
model:
  drn: true
loss:
  enhanced: 1
train:
  part: drn
  steps: 2400
  batch: 8
  crop_share: 1
  workers: 0
  cache_mb: 9000
  validate_every: 800
