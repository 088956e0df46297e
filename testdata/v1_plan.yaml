# A plan as version 1 saved it. It must never change: it stands for the plans that users already have.
version: 1
name: saved
target: x86
weights: v1_plan.safetensors
inputs:
  - {name: image, shape: [1, 3, 96, 96]}
nodes:
  - {name: stem, op: ConvBias, inputs: [image], channels: 8, kernel: 3, pad: 1, activation: relu6, format: NCHW>NHWC, impl: direct/f32/avx2/c1w8p1356, device: cpu, cost_us: 59.791}
  - {name: expand, op: ConvBias, inputs: [stem], channels: 32, kernel: 1, activation: relu6, format: NHWC>NCHW8, impl: pointwise/f32/avx2/c2w4p504, device: cpu, fused: true, cost_us: 71.138}
  - {name: filter, op: Depthwise, inputs: [expand], kernel: 3, stride: 2, pad: 1, activation: relu6, format: NCHW8, impl: depthwise/f32/avx2/c1w12, device: cpu, cost_us: 23.861}
  - {name: project, op: ConvBias, inputs: [filter], channels: 16, kernel: 1, format: NCHW8, impl: pointwise/f32/avx2/c2w4p120, device: cpu, cost_us: 27.463}
  - {name: pool, op: Pooling, inputs: [project], mode: max, kernel: 2, stride: 2, format: NCHW8, impl: pool/f32/avx2/c1w14, device: cpu, cost_us: 2.306}
  - {name: mix, op: ConvBias, inputs: [pool, pool], channels: 16, kernel: 3, pad: 1, activation: relu, format: NCHW8, impl: winograd4/f32/avx2/c2w4p108, device: cpu, cost_us: 14.212}
  - {name: up, op: ConvolutionBackwardData, inputs: [mix], channels: 8, kernel: 2, stride: 2, format: NCHW8, impl: backward/f32/avx2/c1w8p60, device: cpu, cost_us: 9.006}
  - {name: join, op: Concat, inputs: [up, project], axis: 1, format: NCHW8, impl: view, device: cpu}
  - {name: small, op: Resize, inputs: [join], mode: linear, coordinates: half_pixel, size: [1, 24, 6, 6], format: NCHW8, impl: resample/f32/avx2, device: cpu, cost_us: 2.663}
  - {name: mean, op: Pooling, inputs: [small], mode: average, global: true, format: NCHW8, impl: reduce/f32/avx2, device: cpu, cost_us: 0.193}
  - {name: "mean@NCHW", op: Relayout, inputs: [mean], format: NCHW8>NCHW, impl: view, device: cpu, cost_us: 0.001}
  - {name: root, op: Elemwise, inputs: ["mean@NCHW"], steps: [abs, {mode: pow, value: 1.5}], format: NCHW, impl: map/f32/avx2, device: cpu, cost_us: 0.174}
  - {name: flat, op: Reshape, inputs: [root], shape: [1, 24], format: NCHW, impl: view, device: cpu}
  - {name: scores, op: Softmax, inputs: [flat], axis: 1, format: NCHW, impl: reduce/f32/avx2, device: cpu, cost_us: 0.176}
  - {name: "small@NCHW", op: Relayout, inputs: [small], format: NCHW8>NCHW, impl: relayout/f32/avx2, device: cpu, cost_us: 0.247}
  - {name: best, op: Reduce, inputs: ["small@NCHW"], mode: argmax, axes: [1], format: NCHW, impl: reduce/f32/go, device: cpu, cost_us: 3.611}
outputs: [scores, {name: small, value: "small@NCHW"}, best]
