# Every operator and every key of version 1. Keys come from the names of Go fields,
# so this file is what stops a renaming from breaking saved models.
version: 1
inputs:
  - {name: x, shape: [1, 2, 4, 4]}
  - {name: m, shape: [1, 3, 3]}
  - {name: i, shape: [2], dtype: int32}
  - {name: q, value: levels, shape: [1, 1, 4, 4], dtype: int8, scale: 0.5, zero_point: -1, format: any}
nodes:
  - {name: Broadcast, op: Broadcast, inputs: [x], shape: [2, 2, 4, 4]}
  - {name: Cast, op: Cast, inputs: [x], dtype: int64}
  - {name: Compare, op: Compare, inputs: [x, x], mode: less}
  - {name: Concat, op: Concat, inputs: [x, x], axis: 3}
  - {name: Constant, op: Constant, value: [1, 2]}
  - name: ConvBias
    op: ConvBias
    inputs: [levels]
    channels: 1
    groups: 1
    kernel: 1
    stride: [1, 2]
    dilation: 1
    pad: [0, 1, 2, 3]
    weight: {values: [[[[3]]]], dtype: int8}
    bias: {values: [7], dtype: int32}
    weight_scale: [0.25]
    weight_zero: {values: [1], dtype: int32}
    post: [{mode: clip, alpha: -1, beta: 1}, {mode: sub, value: 2, reverse: true}]
    dtype: uint8
    scale: 0.1
    zero_point: 9
  - {name: Convolution, op: Convolution, inputs: [x], channels: 1, kernel: 3, pad: same}
  - {name: ConvolutionBackwardData, op: ConvolutionBackwardData, inputs: [x], channels: 2, kernel: 2, stride: 2, output_pad: 1}
  - {name: Depthwise, op: Depthwise, inputs: [x], multiplier: 2, kernel: 1, activation: hard_swish, bias: false}
  - {name: Elemwise, op: Elemwise, inputs: [x, Convolution], steps: [{mode: add, input: 1, extend: true}, relu]}
  - {name: ElemwiseMultiType, op: ElemwiseMultiType, inputs: [levels, x], mode: mul, dtype: float32}
  - {name: Gather, op: Gather, inputs: [x], axis: 2, indices: [3, 0]}
  - {name: Lookup, op: Lookup, inputs: [x, i], axis: 2}
  - {name: MatMul, op: MatMul, inputs: [x, x]}
  - {name: Normalize, op: Normalize, inputs: [x], axes: [2, 3], epsilon: 0.001, post: [gelu]}
  - {name: Pad, op: Pad, inputs: [x], before: [0, 0, 1, 1], after: [0, 0, 0, -1], border: constant, border_value: 1}
  - {name: Pooling, op: Pooling, inputs: [levels], mode: average, kernel: 3, stride: 2, global: false, count_pad: true, ceil: true, scale: 0.25}
  - {name: Reduce, op: Reduce, inputs: [x], mode: argmax, axes: [1], last: true}
  - {name: Reinterpret, op: Reinterpret, inputs: [levels], dtype: int8}
  - {name: Relayout, op: Relayout, inputs: [x]}
  - {name: Reshape, op: Reshape, inputs: [x], shape: [32]}
  - {name: Resize, op: Resize, inputs: [x], mode: nearest_floor, coordinates: asymmetric, size: [1, 2, 6, 6], factors: [1, 1, 1.6, 1.6], post: [relu]}
  - {name: Shuffle, op: Shuffle, inputs: [x, x], channels: [3, -1, 0]}
  - {name: Slice, op: Slice, inputs: [x], start: [0, 0, 3, 0], step: [1, 1, -1, 2], size: [1, 2, 4, 2]}
  - {name: Softmax, op: Softmax, inputs: [x], axis: 3, log: true}
  - {name: Split, op: Split, inputs: [x], outputs: [top, bottom], axis: 2, sizes: [1, 3]}
  - {name: Transpose, op: Transpose, inputs: [x], perm: [0, 2, 3, 1]}
  - {name: TypeCvt, op: TypeCvt, inputs: [x], dtype: float16}
  - {name: WarpPerspective, op: WarpPerspective, inputs: [x, m], size: [3, 5], border: reflect101, border_value: 0}
  - {name: Where, op: Where, inputs: [Compare, x, Relayout]}
outputs: [Where, bottom]
