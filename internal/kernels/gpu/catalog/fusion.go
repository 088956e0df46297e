package catalog

import (
	"slices"

	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Under CUDA, two pairs of nodes can be one kernel. The solver prices each node alone, so each
// pair's work is divided between them as said below.
//
// A depthwise convolution whose output is a line buffer has the Fused variant, and no launch. The
// pointwise convolution after it, by Conv or MMA, computes each input as it would have loaded it.
// That one is priced for a 3x3 window and for reading as much as it is given. The first adds the rest.
//
// A depthwise convolution with the Sum variant also takes the mean of each plane that it writes,
// and is priced for that. The reduction after it has the Sum variant too, and no launch.

const (
	maxFusedTaps = 9
	// fusedInstructions is what one element of a fused 3x3 depthwise convolution takes, unpacking aside.
	fusedInstructions = 22
	// fusedRegisters is what its taps and two pixels' inputs hold meanwhile.
	fusedRegisters = 112
	// absorbedCost is the price, in microseconds, of a node that has no launch of its own.
	absorbedCost = 0.01
)

// fusionFits reports whether k can take the line buffers that a task has, if any.
func (k Kernel) fusionFits(t *task.Task) bool {
	reads, writes := t.In[0].LineBuffer != 0, t.Out.LineBuffer != 0
	if !reads && !writes {
		return k.Variant != Fused
	}
	op, convolves := t.Op.(task.Conv)
	switch {
	case !convolves || k.API != CUDA || reads && writes:
		return false
	case reads:
		samePixels := t.In[0].Shape[task.H] == t.Out.Shape[task.H] && t.In[0].Shape[task.W] == t.Out.Shape[task.W]
		return (k.Family == Conv || k.Family == MMA) && op.Window == task.Point && samePixels
	default:
		return k.Family == Depthwise && k.Knobs == variants(Fused, tile(1, 1, 1))[0] && op.Channelwise() &&
			op.Taps() <= maxFusedTaps && !op.Window[0].Transposed && slices.Contains(convTypes, t.Out.DType)
	}
}

// fusedCandidates offers fusion only where neighbouring channels can be read by whole accesses.
func (d *Device) fusedCandidates(list []Kernel, t *task.Task) []Kernel {
	x, y := &t.In[0], &t.Out
	if AccessWidth(x, task.C, AccessBytes)*x.DType.Size() < AccessBytes/2 || x.Block != y.Block || Innermost(y) != task.C {
		return list
	}
	return d.appendKernels(list, Depthwise, t, variants(Fused, tile(1, 1, 1))...)
}

func (d *Device) fusedCost(t *pricedTask) work {
	bytes := t.coalescedBytes - 2*float64(t.Out.Bytes())
	return work{busy: absorbedCost + max(bytes, 0)/(1e3*d.MemoryGBs)}
}

// producedInstructions returns what a fused consumer spends on each element of its input.
func producedInstructions(x *task.View) float64 {
	if x.DType.Size() < 4 {
		return fusedInstructions + maxFusedTaps
	}
	return fusedInstructions
}

// sumCandidates appends the kernels for either node of a pair that shares one by the Sum variant.
func sumCandidates(d *Device, list []Kernel, t *task.Task) []Kernel {
	list = d.appendKernels(list, Reduce, t, variants(Sum, tile(1, 1, 1))...)
	channels := min(vectorChannels(t), 8)
	if channels >= 4 {
		for _, slices := range []int{8, 16, 32, 64} {
			for _, knobs := range []Knobs{tile(4, 1, 1), tile(4, 2, 2), tile(4, 1, 7), tile(channels, 2, 2)} {
				knobs.Slices, knobs.Variant = slices, Sum
				list = d.appendKernels(list, Depthwise, t, knobs)
			}
		}
	}
	return list
}

func sumFits(k Kernel, t *task.Task, op task.Reduce) bool {
	return k.API == CUDA && k.Family == Reduce && k.Knobs == variants(Sum, tile(1, 1, 1))[0] &&
		op.Kind == task.Sum && op.Axes == [4]bool{task.H: true, task.W: true} && len(t.In) == 1 && t.Out.Padded() <= t.In[0].Padded()
}

// summed turns the work of a depthwise kernel into that of one whose Slices threads loop over a whole plane.
func summed(w work, k Kernel, t *task.Task) work {
	y := &t.Out
	iterations := tilesOf(task.CeilDiv(y.Shape[task.H], k.Rows)*task.CeilDiv(y.Shape[task.W], k.Columns), k.Slices)
	w.threads = float64(y.Shape[task.N]*k.Slices) * tilesOf(y.Padded(), k.Channels)
	w.instructions = iterations*(w.instructions+indexInstructions+2*float64(k.Channels*k.Columns*k.Rows)) + splitKInstructions(k)
	w.latencies = iterations
	together := Threads / k.Slices * k.Channels * y.DType.Size()
	if together < sectorBytes {
		w.l2Bytes += w.bytes * partialStore * float64(sectorBytes/together-1)
	}
	return w
}
