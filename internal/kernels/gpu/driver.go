// Package gpu is what the CUDA and OpenCL back ends have in common: it links steps into one
// program, keeps compiled programs on disk, and checks what callers ask of a stream.
package gpu

import (
	"time"

	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Driver is an open device under one API. It is safe for concurrent use.
type Driver interface {
	API() catalog.API
	Name() string
	// Compiler identifies everything but the source that a binary depends on.
	Compiler() string
	// Compile builds the plan's source and uploads its constants. The binary, if not nil, is for Load.
	Compile(p *Plan) (m Module, binary []byte, err error)
	// Load is Compile with the compiling done.
	Load(p *Plan, binary []byte) (Module, error)
}

// Module is a plan's code and constants on a device. It outlives its queues.
type Module interface {
	NewQueue() (Queue, error)
	Close() error
}

// Queue is an arena, and a way to run steps on it.
type Queue interface {
	// Run executes a span of the steps, in which no upload follows a download, and waits for it.
	// hosts holds the host's side of each Copy, and times is nil or receives each step's time.
	// Both are indexed as the plan's steps are.
	Run(steps task.Span, hosts [][]byte, times []time.Duration) error
	Close() error
}
