// Package kernels runs one operation on the caller's own slices, with no graph and no plan.
//
// Describe the operation with a [Depthwise], [DepthwiseBackwardData], [Convolution], [Pooling],
// [WarpPerspective] or [Relayout]. [Compile] generates code for its exact shape, [Kernel.Run] runs
// it without allocating, and [Kernel.Close] frees it. [Variants] lists the algorithms and knobs
// that fit a description, for a caller that wants to time them.
//
// Results are those of the operators of the same names in package opr, which defines them. GPUs are
// opted into by importing kernels/cuda or kernels/opencl.
package kernels
