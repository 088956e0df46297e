version: 1
name: fixture
target: x86
weights: v1.safetensors
inputs:
  - {name: image, shape: [1, 1, 2, 2]}
nodes:
  - {name: stem, op: ConvBias, inputs: [image], channels: 2, kernel: 1, format: NCHW>NCHW8, impl: direct/f32/avx2, device: cpu, cost_us: 0.25}
  - {name: filter, op: Depthwise, inputs: [stem], kernel: 1, activation: relu6, format: NCHW8, impl: depthwise/f32/avx2/c8w6, device: cpu, fused: true, cost_us: 0.5}
  - {name: mix, op: ConvBias, inputs: [filter, stem], channels: 2, kernel: 1, format: NCHW8, impl: pointwise/f32/avx2, device: cpu, cost_us: 0.5}
  - {name: pool, op: Pooling, inputs: [mix], mode: max, global: true, format: NCHW8, impl: pool/f32/avx2, device: cpu}
  - {name: "mix@NHWC", op: Relayout, inputs: [mix], format: NCHW8>NHWC, impl: relayout/f32/avx2, device: cpu}
  - {name: bytes, op: TypeCvt, inputs: [pool], dtype: uint8, scale: 0.5, zero_point: 3, format: NCHW8, impl: reference, device: cpu}
outputs: [{name: sum, value: "mix@NHWC", format: NHWC}, {name: level, value: bytes, format: any}]
