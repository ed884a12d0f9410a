version: 2
extends: finetune
model:
  tone: false
loss:
  chroma: 2
haze:
  fog: 40
train:
  part: estimator
