# The small model that ships.
version: 1
model:
  kind: default
  mobilenet: large
  smoothing: 0.6
loss:
  image: 1
  transmission: 0.5
  airlight: 0.3
train:
  steps: 16000
  batch: 16
  crop: 64
  optimizer: muon
  lr: 0.0013
  warmup: 50
  weight_decay: 0.08
  clip: 1
  average: 0.995
  reuse: 2
  validate_every: 1000
