# A stem and one inverted residual block, with seeded random weights.
version: 1
inputs:
  - {name: image, shape: [-1, 3, 32, 32]}
nodes:
  - {name: stem, op: ConvBias, inputs: [image], channels: 16, kernel: 3, stride: 2, pad: 1, activation: relu6}
  - {name: expand, op: ConvBias, inputs: [stem], channels: 44, kernel: 1, activation: relu6}
  - {name: filter, op: Depthwise, inputs: [expand], kernel: 3, pad: 1, activation: relu6}
  - {name: project, op: ConvBias, inputs: [filter, stem], channels: 16, kernel: 1}
  - {name: pool, op: Pooling, mode: average, global: true, inputs: [project]}
outputs: [pool, project]
