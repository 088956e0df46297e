# Rectifies an image with a 3x3 matrix, then runs one of each kind of convolution.
# It names no weights file, so its weights are seeded random: enough to plan and to time.
version: 1
name: rectify-and-classify
inputs:
  - {name: image, shape: [1, 3, 256, 256]}
  - {name: matrix, shape: [1, 3, 3]}
nodes:
  - {name: warp, op: WarpPerspective, inputs: [image, matrix], size: [224, 224], border: constant, border_value: 0}
  - {name: stem, op: ConvBias, inputs: [warp], channels: 32, kernel: 3, stride: 2, pad: 1, activation: relu6}
  - {name: dw, op: Depthwise, inputs: [stem], kernel: 3, pad: 1, multiplier: 1, activation: relu6}
  - {name: mix, op: Convolution, inputs: [dw], channels: 32, kernel: 1}
  - {name: sum, op: Elemwise, mode: add, inputs: [mix, stem]}
  - {name: pool, op: Pooling, mode: max, inputs: [sum], kernel: 2, stride: 2}
  - {name: up, op: ConvolutionBackwardData, inputs: [pool], channels: 32, groups: 32, kernel: 3, stride: 2, pad: 1, output_pad: 1}
outputs: [up]
