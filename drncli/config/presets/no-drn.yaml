# Table III, "Base": the dehazing network alone.
extends: paper
model:
  drn: false
