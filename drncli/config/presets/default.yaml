# The small model that ships.
version: 4
model:
  kind: default
loss:
  image: 1
  transmission: 0.5
  airlight: 0.3
  detail: 0.01
  texture: 0.007
  halo: 1
  chroma: 1.5
  preview: 0.5
  consistency: 0.3
  dark_channel: 0.4
  flatness: 0.05
  blotches: 0.6
  presence: 0.1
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
