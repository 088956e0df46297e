package profiles

import (
	"strings"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/internal/base/suggest"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/processor"
)

// Target is a kind of machine, all of which share a table of formats.
type Target string

// The built-in targets.
const (
	X86    Target = "x86"
	ARM    Target = "arm"
	CUDA   Target = "cuda"
	OpenCL Target = "opencl"
)

// Targets returns the built-in targets.
func Targets() []Target { return []Target{X86, ARM, CUDA, OpenCL} }

// ParseTarget returns the built-in target of that name, in any letter case.
func ParseTarget(name string) (_ Target, err error) {
	defer panics.Catch(&err)
	for _, t := range Targets() {
		if strings.EqualFold(name, string(t)) {
			return t, nil
		}
	}
	return "", suggest.Unknown("target", Target(name), Targets())
}

// Device returns where t runs what it can. The rest runs on the CPU.
func (t Target) Device() graph.Device {
	switch t {
	case CUDA:
		return graph.CUDA
	case OpenCL:
		return graph.OpenCL
	default:
		return graph.CPU
	}
}

// Core is a description of one CPU core: its clock, the width of its pipes, its caches and their bandwidths.
// dispatch.Host gives this machine's.
type Core = processor.Core

// Machine is what a plan is made for. Only Target must be set.
type Machine struct {
	Target Target
	// ISA is the CPU's instruction set: go, sse4, avx2, avx2vnni, avx512, avx512vnni, avx512vbmi,
	// avx512bf16, avx512amx, neon, neondot or neonbf16. The default is neon for ARM, and avx2 otherwise.
	ISA string
	// Core describes the CPU's cores. The default is a typical one for the instruction set.
	Core Core
	// GPU names the device of a GPU target, as in mali-g71, or as its driver does.
	GPU string
	// Threads is the number of CPU threads. The default is 1.
	Threads int
	// Capability is a CUDA device's compute capability, as 86 for 8.6. The default is that of the GPU's
	// description. A device that has neither is offered only the kernels that run on every card.
	Capability int
	// Without lists the GPU's algorithms that must not be used, with spaces between them. Each is a family
	// and its variant, as in "mma depthwise-sum". dispatch.Host lists those that have failed a known-answer check.
	Without string
}
