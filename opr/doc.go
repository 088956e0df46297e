// Package opr holds the built-in operators, one to a file: attributes, type inference,
// layout rule, work count and reference evaluation.
//
// Operators are values. They speak of logical axes only, and hold their weights in
// logical order. An axis is counted from the front, never from the back.
//
// # Quantized arithmetic
//
// The reference evaluation defines the bytes that kernels must give. A quantized element q is
// read as float32(q - zero point) * scale. Every step after that is rounded to float32 on its
// own. The result v is stored as round(v * (1/scale)) + zero point, half to even and saturated.
// Convolutions, average pooling and TypeCvt say where they differ.
package opr
