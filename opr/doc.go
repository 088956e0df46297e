// Package opr holds the built-in operators, one to a file: attributes, type inference,
// layout rule, work count and reference evaluation. [All] lists them. One with no layout rule reads and writes
// one format, whichever it is.
//
// Operators are values. They speak of logical axes only, and hold their weights in
// logical order. An axis is counted from the front, never from the back. Attributes have no
// defaults: a stride, a dilation and a group count must be at least 1, and [Square] sets the first two.
// Methods other than Kind and Infer expect an operator and types that Infer has accepted.
//
// The optimizer rewrites only the types of this package. It takes a pointer to one, or a struct
// that embeds one, for an operator of your own, so implementing [Chained], [Convolver] or
// [Permutable] gains such an operator nothing.
//
// # Quantized arithmetic
//
// The reference evaluation defines the bytes that kernels must give. A quantized element q is
// read as float32(q - zero point) * scale. Every step after that is rounded to float32 on its
// own. The result v is stored as round(v * (1/scale)) + zero point, half to even and saturated.
// A last post-op that multiplies by that very scale cancels the division, and neither is done.
// Convolutions, average pooling and TypeCvt say where they differ.
package opr
