# The ablation of docs/benchmarks.md: the paper's five losses and its optimiser, at a CPU's budget.
extends: paper-quick
train:
  batch: 8
  reuse: 2
  crop: 48
  crop_share: 1
  remix: false
  augment: false
  optimizer: adam
  lr: 0.002
  estimator_lr_scale: 0.025
  weight_decay: 0
  workers: 0
  validation_share: 0
