package catalog

import (
	"math/bits"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

const (
	// Kernels index with 32 bits. These leave room for tiles that overhang, and for sums of a few terms.
	maxElements   = 1 << 30
	maxCoordinate = 1 << 28

	maxOperands = 48 // each takes up to 16 bytes of a kernel's arguments, of which OpenCL promises 1,024
)

// ElementTypes gives the kernel text's name for each element type that it can read and write.
// An int64 is moved as two words. A task with any other type has no kernel.
var ElementTypes = map[formats.DType]string{
	formats.Float32: "F32", formats.Float16: "F16", formats.Int8: "I8", formats.Uint8: "U8", formats.Bool: "U8",
	formats.Int32: "I32", formats.Int64: "I32",
}

// Fits reports whether the kernel exists, and can run every one of a node's tasks on a device of that capability.
func (k Kernel) Fits(c Capability, tasks []task.Task) bool {
	priced, ok := appendPriced(nil, tasks)
	return ok && k.fits(c, priced)
}

func (k Kernel) fits(c Capability, tasks []pricedTask) bool {
	if k.Family != MMA && (k.TF32 || k.Depth != 0 || k.Stages != 0 || k.Warps != 0) {
		return false
	}
	for i := range tasks {
		t := &tasks[i]
		threads := float64(t.Out.Shape.Size())
		if k.Family != MMA {
			threads *= float64(k.Slices)
		}
		if t.In[0].DType != k.DType || threads > maxElements || !k.fusionFits(t.Task) || !t.fits(k, t) {
			return false
		}
	}
	return k.runsOn(c)
}

// addressable reports whether the kernel text can reach every element of the task's views.
func addressable(t *task.Task) bool {
	return len(t.In)-t.Sources() <= maxOperands && t.All(0, func(v *task.View) bool {
		return ElementTypes[v.DType] != "" && v.Span()/v.DType.Size() <= maxElements &&
			max(v.Shape[0], v.Shape[1], v.Shape[2], v.Shape[3]) <= maxCoordinate
	})
}

// isVector reports whether k is of that family, and gives each thread one vector of outputs.
func (k Kernel) isVector(f Family) bool {
	return k.Family == f && powerOfTwo(k.Channels, AccessBytes) && k.Knobs == tile(k.Channels, 1, 1)
}

// isSplitK reports whether k is of that family, and has Slices threads share each short vector of outputs.
func (k Kernel) isSplitK(f Family) bool {
	return k.Family == f && powerOfTwo(k.Channels, 4) && powerOfTwo(k.Slices, Threads) && k.Knobs == splitK(k.Channels, k.Slices)
}

// isRegisterTile reports whether k is of that family, and gives each thread Columns by Channels accumulators.
func (k Kernel) isRegisterTile(f Family) bool {
	return k.Family == f && powerOfTwo(k.Channels, 8) && powerOfTwo(k.Columns, 8) && k.Knobs == tile(k.Channels, k.Columns, 1)
}

func windowFitsInt32(t *task.Task, w task.Window) bool {
	for i, s := range w {
		extent := float64(max(t.In[0].Shape[task.H+i], t.Out.Shape[task.H+i]) + Threads)
		if extent*float64(s.Stride)+float64(s.Kernel)*float64(s.Dilation)+float64(max(s.Pad, -s.Pad)) > maxCoordinate {
			return false
		}
	}
	return float64(w[0].Kernel)*float64(w[1].Kernel) <= maxElements
}

func powerOfTwo(n, limit int) bool { return n >= 1 && n <= limit && bits.OnesCount(uint(n)) == 1 }
