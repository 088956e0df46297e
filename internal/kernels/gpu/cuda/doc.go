// Package cuda runs plans through the CUDA driver API, which it opens at run time.
package cuda

// Variable names the driver's library, if it is not libcuda.so.1.
const Variable = "LAYOUTOPT_CUDA_DRIVER"

// OverlapVariable is a switch. If it is "off", it keeps each launch from starting before the one ahead of it has finished.
const OverlapVariable = "LAYOUTOPT_CUDA_OVERLAP"
