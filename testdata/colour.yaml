# Scores each channel of an image by its mean.
version: 1
inputs:
  - {name: image, shape: [-1, 3, 4, 4]}
nodes:
  - {name: scores, op: Pooling, mode: average, global: true, inputs: [image]}
outputs: [scores]
