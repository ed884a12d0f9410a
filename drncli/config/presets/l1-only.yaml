# Table IV: the three L1 losses only.
extends: paper
loss:
  perceptual: 0
  reconstruction: 0
