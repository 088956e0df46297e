// Package opencl lets plans for the opencl target run. Import it for its side effect:
//
//	import _ "github.com/layoutopt/layoutopt/dispatch/opencl"
//
// Building takes cgo but no headers: the OpenCL loader is opened when a plan first needs it.
// Without cgo, a loader or a device, compiling such a plan gives an error that says what to install.
package opencl

import _ "github.com/layoutopt/layoutopt/kernels/opencl" // registers the back end
