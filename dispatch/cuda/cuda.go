// Package cuda lets plans for the cuda target run. Import it for its side effect:
//
//	import _ "github.com/layoutopt/layoutopt/dispatch/cuda"
//
// Building takes cgo but no toolkit: NVIDIA's driver and NVRTC are opened when a plan first needs
// them. Without cgo, or without either, compiling such a plan gives an error that says what to install.
package cuda

import _ "github.com/layoutopt/layoutopt/kernels/cuda" // registers the back end
