// Package cuda lets package kernels compile for CUDA devices. Import it for its side effect:
//
//	import _ "github.com/layoutopt/layoutopt/kernels/cuda"
//
// It needs what dispatch/cuda does, and either import serves both kernels and graphs.
package cuda

import (
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/backend"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/cuda"
)

func init() { backend.Register(graph.CUDA, cuda.Open) }
