# Table IV: the L1 losses and the perceptual loss.
extends: paper
loss:
  reconstruction: 0
