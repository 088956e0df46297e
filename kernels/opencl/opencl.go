// Package opencl lets package kernels compile for OpenCL devices. Import it for its side effect:
//
//	import _ "github.com/layoutopt/layoutopt/kernels/opencl"
//
// It needs what dispatch/opencl does, and either import serves both kernels and graphs.
package opencl

import (
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/backend"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/opencl"
)

func init() { backend.Register(graph.OpenCL, opencl.Open) }
