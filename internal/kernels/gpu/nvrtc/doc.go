// Package nvrtc binds NVIDIA's run-time compiler. It needs cgo and Unix.
package nvrtc

// Variable names the library's file, if it is not where the system looks.
const Variable = "LAYOUTOPT_NVRTC"
