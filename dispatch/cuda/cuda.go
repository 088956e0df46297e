// Package cuda lets plans for the cuda target run. Import it for its side effect:
//
//	import _ "github.com/layoutopt/layoutopt/dispatch/cuda"
//
// Building takes cgo but no toolkit: NVIDIA's driver and NVRTC are opened when a plan first needs
// them. Without cgo, or without either, compiling such a plan gives an error that says what to install.
package cuda

import (
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/backend"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/cuda"
)

func init() { backend.Register(graph.CUDA, cuda.Open) }
