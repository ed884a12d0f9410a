# The second run of the shipped `paper` weights, for the enhancement, the DRN and the fusion.
extends: paper-quick
model:
  drn: true
loss:
  enhanced: 1
# The clear photos get only the haze that the estimators know.
haze: {room: 1, thin: 0, distance: 0, fog: 0, smog: 0, smoke: 0, night: 0, clear: 0, pale: 0}
train:
  part: drn
  steps: 2900
  batch: 8
  crop_share: 1
  lr: 0.0015
  workers: 0
  cache_mb: 6000
  validation_images: 12
  validate_every: 1000
