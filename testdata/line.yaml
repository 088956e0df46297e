# A small reader of text lines at any size and batch, with seeded random weights.
version: 1
inputs:
  - {name: line, shape: [-1, 3, -1, -1]}
nodes:
  - {name: stem, op: ConvBias, inputs: [line], channels: 16, kernel: 3, stride: 2, pad: 1, activation: relu}
  - {name: first, op: ConvBias, inputs: [stem], channels: 16, kernel: 3, pad: 1, activation: relu}
  - {name: second, op: ConvBias, inputs: [first], channels: 16, kernel: 3, pad: 1, activation: relu}
  - {name: filter, op: Depthwise, inputs: [second], kernel: 3, pad: 1, activation: relu6}
  - {name: letters, op: ConvBias, inputs: [filter], channels: 37, kernel: 1}
  - {name: pool, op: Pooling, mode: average, global: true, inputs: [letters]}
outputs: [letters, pool]
