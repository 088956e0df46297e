// Package catalog lists the CPU kernels: which can run a task, with which knobs,
// in which stages, and at what count of instructions. It links no kernel.
//
// Its table has a row for each family. The knobs are named as in BLIS and XNNPACK, with
// pixels as the M of a GEMM, output channels as its N, and input channels and taps as its K.
package catalog

import (
	"fmt"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/kernelname"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Knobs tune a generator. Those that it lacks are zero. A name has them as c, w, p, l, s and h.
type Knobs struct {
	// NR is the vectors of output channels in a GEMM's register tile. For a sliding window it is
	// those in one pass over the plane.
	NR int
	// MR is the output pixels in a register tile.
	MR int
	// MC is the pixels or Winograd tiles in a cache block: they pass through all the weights together.
	MC int
	// Looped leaves the loop over a window's width rolled up.
	Looped bool
	// Splat has paired products broadcast each input as an operand, rather than into a register.
	Splat bool
	// Halves has two pixels share a last vector of output channels that is at most half full.
	Halves bool
}

// Choice is a kernel with its knobs.
type Choice struct {
	Family Family
	ISA    asm.ISA
	Knobs
}

// Name returns the choice as a plan shows it: family, element type, instruction set and knobs,
// as in depthwise/f32/avx2/c1w12.
func (c Choice) Name(t *task.Task) string {
	knobs := make([]kernelname.Knob, 0, 4)
	for i, value := range []int{c.NR, c.MR, c.MC} {
		if value > 0 {
			knobs = append(knobs, kernelname.Knob{Letter: "cwp"[i], Value: value})
		}
	}
	if c.Looped {
		knobs = append(knobs, kernelname.Knob{Letter: 'l', Value: kernelname.Flag})
	}
	if c.Splat {
		knobs = append(knobs, kernelname.Knob{Letter: 's', Value: kernelname.Flag})
	}
	if c.Halves {
		knobs = append(knobs, kernelname.Knob{Letter: 'h', Value: kernelname.Flag})
	}
	return kernelname.Name{Family: string(c.Family), Type: kernelname.TypeName(t.In[0].DType), ISA: string(c.ISA), Knobs: knobs}.String()
}

// Parse reads a kernel's name. Whether it fits a task is for Pipeline.Append to say.
func Parse(name string) (Choice, error) {
	n, ok := kernelname.Parse(name, "cwpLSH")
	if !ok || n.Variant != "" || asm.ISA(n.ISA).Base() == "" {
		return Choice{}, fmt.Errorf("unknown kernel %q", name)
	}
	return Choice{Family(n.Family), asm.ISA(n.ISA), Knobs{n.Knob('c', 0), n.Knob('w', 0), n.Knob('p', 0), n.Knob('l', 0) != 0, n.Knob('s', 0) != 0, n.Knob('h', 0) != 0}}, nil
}
