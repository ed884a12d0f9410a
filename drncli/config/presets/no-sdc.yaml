# Table III: the DRN with plain dilated convolutions.
extends: paper
model:
  sdc: false
