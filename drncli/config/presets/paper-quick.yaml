# The paper's network and five losses, for a CPU's budget. The shipped `paper` weights come from it.
extends: paper
model:
  thumbnail: 96
loss:
  perceptual: 0.05
  reconstruction: 0.5
train:
  steps: 3000
  batch: 48
  crop: 64
  crop_share: 0.0625
  remix: true
  augment: true
  optimizer: muon
  lr: 0.002
  warmup: 30
  weight_decay: 0.1
  clip: 1
  validation_images: 24
  validate_every: 500
