# A small network for the invented accelerator in context.yaml. It has no weights file, so its weights are random.
version: 1
name: net
inputs: [{name: image, shape: [1, 20, 30, 30], format: NHWC}]
nodes:
  - {name: conv1, op: ConvBias, inputs: [image], channels: 24, kernel: 1}
  - {name: relu1, op: Elemwise, inputs: [conv1], mode: relu}
  - {name: conv2, op: ConvBias, inputs: [relu1], channels: 24, kernel: 3, pad: 1}
  - {name: gate, op: Elemwise, inputs: [conv2], mode: sigmoid}
  - {name: scores, op: Softmax, inputs: [gate]}
outputs: [scores]
