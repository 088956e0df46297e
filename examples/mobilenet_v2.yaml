# MobileNetV2 (Sandler et al., 2018), with batch normalization folded into the convolutions.
# It names no weights file, so its weights are seeded random: enough to plan and to time.
version: 1
name: mobilenet_v2
inputs:
  - {name: image, shape: [-1, 3, 224, 224]} # the batch is 1 unless --shape says otherwise
nodes:
  - {name: stem, op: ConvBias, inputs: [image], channels: 32, kernel: 3, stride: 2, pad: 1, activation: relu6}

  # Each block expands, filters and projects. A second input is a residual.
  - {name: block1.filter, op: Depthwise, inputs: [stem], kernel: 3, pad: 1, activation: relu6}
  - {name: block1.project, op: ConvBias, inputs: [block1.filter], channels: 16, kernel: 1}

  - {name: block2.expand, op: ConvBias, inputs: [block1.project], channels: 96, kernel: 1, activation: relu6}
  - {name: block2.filter, op: Depthwise, inputs: [block2.expand], kernel: 3, stride: 2, pad: 1, activation: relu6}
  - {name: block2.project, op: ConvBias, inputs: [block2.filter], channels: 24, kernel: 1}

  - {name: block3.expand, op: ConvBias, inputs: [block2.project], channels: 144, kernel: 1, activation: relu6}
  - {name: block3.filter, op: Depthwise, inputs: [block3.expand], kernel: 3, pad: 1, activation: relu6}
  - {name: block3.project, op: ConvBias, inputs: [block3.filter, block2.project], channels: 24, kernel: 1}

  - {name: block4.expand, op: ConvBias, inputs: [block3.project], channels: 144, kernel: 1, activation: relu6}
  - {name: block4.filter, op: Depthwise, inputs: [block4.expand], kernel: 3, stride: 2, pad: 1, activation: relu6}
  - {name: block4.project, op: ConvBias, inputs: [block4.filter], channels: 32, kernel: 1}

  - {name: block5.expand, op: ConvBias, inputs: [block4.project], channels: 192, kernel: 1, activation: relu6}
  - {name: block5.filter, op: Depthwise, inputs: [block5.expand], kernel: 3, pad: 1, activation: relu6}
  - {name: block5.project, op: ConvBias, inputs: [block5.filter, block4.project], channels: 32, kernel: 1}

  - {name: block6.expand, op: ConvBias, inputs: [block5.project], channels: 192, kernel: 1, activation: relu6}
  - {name: block6.filter, op: Depthwise, inputs: [block6.expand], kernel: 3, pad: 1, activation: relu6}
  - {name: block6.project, op: ConvBias, inputs: [block6.filter, block5.project], channels: 32, kernel: 1}

  - {name: block7.expand, op: ConvBias, inputs: [block6.project], channels: 192, kernel: 1, activation: relu6}
  - {name: block7.filter, op: Depthwise, inputs: [block7.expand], kernel: 3, stride: 2, pad: 1, activation: relu6}
  - {name: block7.project, op: ConvBias, inputs: [block7.filter], channels: 64, kernel: 1}

  - {name: block8.expand, op: ConvBias, inputs: [block7.project], channels: 384, kernel: 1, activation: relu6}
  - {name: block8.filter, op: Depthwise, inputs: [block8.expand], kernel: 3, pad: 1, activation: relu6}
  - {name: block8.project, op: ConvBias, inputs: [block8.filter, block7.project], channels: 64, kernel: 1}

  - {name: block9.expand, op: ConvBias, inputs: [block8.project], channels: 384, kernel: 1, activation: relu6}
  - {name: block9.filter, op: Depthwise, inputs: [block9.expand], kernel: 3, pad: 1, activation: relu6}
  - {name: block9.project, op: ConvBias, inputs: [block9.filter, block8.project], channels: 64, kernel: 1}

  - {name: block10.expand, op: ConvBias, inputs: [block9.project], channels: 384, kernel: 1, activation: relu6}
  - {name: block10.filter, op: Depthwise, inputs: [block10.expand], kernel: 3, pad: 1, activation: relu6}
  - {name: block10.project, op: ConvBias, inputs: [block10.filter, block9.project], channels: 64, kernel: 1}

  - {name: block11.expand, op: ConvBias, inputs: [block10.project], channels: 384, kernel: 1, activation: relu6}
  - {name: block11.filter, op: Depthwise, inputs: [block11.expand], kernel: 3, pad: 1, activation: relu6}
  - {name: block11.project, op: ConvBias, inputs: [block11.filter], channels: 96, kernel: 1}

  - {name: block12.expand, op: ConvBias, inputs: [block11.project], channels: 576, kernel: 1, activation: relu6}
  - {name: block12.filter, op: Depthwise, inputs: [block12.expand], kernel: 3, pad: 1, activation: relu6}
  - {name: block12.project, op: ConvBias, inputs: [block12.filter, block11.project], channels: 96, kernel: 1}

  - {name: block13.expand, op: ConvBias, inputs: [block12.project], channels: 576, kernel: 1, activation: relu6}
  - {name: block13.filter, op: Depthwise, inputs: [block13.expand], kernel: 3, pad: 1, activation: relu6}
  - {name: block13.project, op: ConvBias, inputs: [block13.filter, block12.project], channels: 96, kernel: 1}

  - {name: block14.expand, op: ConvBias, inputs: [block13.project], channels: 576, kernel: 1, activation: relu6}
  - {name: block14.filter, op: Depthwise, inputs: [block14.expand], kernel: 3, stride: 2, pad: 1, activation: relu6}
  - {name: block14.project, op: ConvBias, inputs: [block14.filter], channels: 160, kernel: 1}

  - {name: block15.expand, op: ConvBias, inputs: [block14.project], channels: 960, kernel: 1, activation: relu6}
  - {name: block15.filter, op: Depthwise, inputs: [block15.expand], kernel: 3, pad: 1, activation: relu6}
  - {name: block15.project, op: ConvBias, inputs: [block15.filter, block14.project], channels: 160, kernel: 1}

  - {name: block16.expand, op: ConvBias, inputs: [block15.project], channels: 960, kernel: 1, activation: relu6}
  - {name: block16.filter, op: Depthwise, inputs: [block16.expand], kernel: 3, pad: 1, activation: relu6}
  - {name: block16.project, op: ConvBias, inputs: [block16.filter, block15.project], channels: 160, kernel: 1}

  - {name: block17.expand, op: ConvBias, inputs: [block16.project], channels: 960, kernel: 1, activation: relu6}
  - {name: block17.filter, op: Depthwise, inputs: [block17.expand], kernel: 3, pad: 1, activation: relu6}
  - {name: block17.project, op: ConvBias, inputs: [block17.filter], channels: 320, kernel: 1}

  - {name: head, op: ConvBias, inputs: [block17.project], channels: 1280, kernel: 1, activation: relu6}
  - {name: pool, op: Pooling, mode: average, inputs: [head], global: true}
  - {name: classifier, op: ConvBias, inputs: [pool], channels: 1000, kernel: 1}
  - {name: logits, op: Reshape, inputs: [classifier], shape: [-1, 1000]}
outputs: [logits]
