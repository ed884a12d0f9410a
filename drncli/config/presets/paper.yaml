# The network, losses and optimiser of the paper. It gives no batch, crop or length:
# these are 150 epochs of ITS, since it reports convergence at 140.
version: 4
model:
  kind: paper
  drn: true
  sdc: true
loss:
  image: 1
  transmission: 1
  airlight: 1
  perceptual: 0.8
  reconstruction: 1
train:
  steps: 262000
  batch: 8
  crop: 256
  optimizer: adam
  lr: 0.0001
  validation_images: 32
  validate_every: 1750
