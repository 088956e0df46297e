package formats

// TF32 is a precision, and not a valid element type: tensors stay Float32, and the operands of a
// product are rounded to 10 bits of fraction, so that CUDA's tensor cores can take them.
const TF32 DType = 255

// Precisions returns the types that a plan can compute its floats in.
func Precisions() []DType { return []DType{Float32, BFloat16, Float16, TF32} }
