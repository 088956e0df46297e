# An invented accelerator: no such chip exists, and the costs in costs.csv are made up.
target: invented-npu
device: npu
placement: cost
operators:
  ConvBias: [NHWC, NCHW8h8w32c]
  Elemwise: [NHWC, NCHW8h8w32c]
  Softmax: NHWC
