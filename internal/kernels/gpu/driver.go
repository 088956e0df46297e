// Package gpu is what the CUDA and OpenCL back ends have in common: it links commands into a plan,
// compiles its kernels and keeps them on disk, and checks what callers ask of a stream.
package gpu

import (
	"time"

	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Target is what kernels are generated for.
type Target struct {
	API        catalog.API
	Capability catalog.Capability
	// Overlap lets a launch start before the one ahead of it has finished: programmatic dependent launch.
	Overlap bool
}

// Driver is an open device under one API. It is safe for concurrent use.
type Driver interface {
	Target() Target
	Name() string
	// Compiler identifies everything but the source that a binary depends on.
	Compiler() string
	// Compile builds a source. The binary, if not nil, is for Load.
	Compile(source string) (c Code, binary []byte, err error)
	Load(binary []byte) (Code, error)
	Upload(c Constant) (Buffer, error)
	// NewModule binds a plan to each kernel's code, by name, and to each constant's buffer. They outlive the module.
	NewModule(p *Plan, code map[string]Code, constants []Buffer) (Module, error)
}

// Code is some compiled kernels on a device.
type Code interface{ Close() error }

// Buffer is a constant on a device.
type Buffer interface{ Close() error }

// Module is a plan that is ready to run.
type Module interface {
	NewQueue() (Queue, error)
}

// Queue is an arena, and a way to run commands on it.
type Queue interface {
	// Run executes a span of the commands, in which no upload follows a download, and waits for it.
	// hosts holds the caller's side of each Copy, indexed as the plan's commands are.
	Run(commands task.Span, hosts [][]byte, t Timing) error
	Close() error
}

// Timing says what a run is to measure. At most one field is set.
type Timing struct {
	// Commands receives each command's time, indexed as the plan's commands are.
	Commands []time.Duration
	// Kernels has the time of the launches added to it, as they run when nothing is measured between them.
	Kernels *time.Duration
}
