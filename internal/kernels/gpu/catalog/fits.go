package catalog

import (
	"math/bits"

	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

const (
	// Kernels index with 32 bits. These leave room for tiles that overhang, and for sums of a few terms.
	maxElements   = 1 << 30
	maxCoordinate = 1 << 28
	// maxRanked is the longest axis whose every index a float32 holds.
	maxRanked = 1 << 24

	maxOperands = 64 // each is a kernel's argument
	maxPhases   = 16 // each is a launch

	// These bound the code of an unrolled depthwise tile, and the values that it keeps in registers.
	maxUnrolled  = 48
	maxSums      = 64
	maxHeld      = 80
	maxImageSide = 2048 // the least that OpenCL promises
)

// Fits reports whether the kernel exists, and can run every one of a node's tasks.
func (k Kernel) Fits(tasks []task.Task) bool {
	for i := range tasks {
		if t := &tasks[i]; len(t.In) < t.Sources() || t.In[0].DType != k.DType || !k.runs(t) || !k.addresses(t) {
			return false
		}
	}
	return true
}

func (k Kernel) runs(t *task.Task) bool {
	if op, is := t.Op.(task.Conv); is && k.Family == Depthwise {
		return convIndexable(t, op) && k.runsDepthwise(t, op)
	}
	if !powerOfTwo(k.Channels, AccessBytes) || k.Rows != 1 || k.Weights != Buffer {
		return false
	}
	plain := k.Columns == 1 && k.Slices == 1
	sliced := k.Columns == 1 && k.Channels <= 4 && powerOfTwo(k.Slices, Threads)
	tiled := k.Slices == 1 && k.Channels <= 8 && powerOfTwo(k.Columns, 8)
	switch op := t.Op.(type) {
	case task.Map:
		return plain && (k.Family == Elemwise || t.Raw() && (k.Family == Copy || k.Family == Relayout))
	case task.Table:
		return plain && k.Family == Elemwise
	case task.Copy:
		return plain && k.Family == Copy
	case task.Pool:
		return plain && k.Family == Pool && windowIndexable(t, op.Window)
	case task.Resize:
		return plain && k.Family == Resize
	case task.Warp:
		return plain && k.Family == Warp
	case task.MatMul:
		return tiled && k.Family == MatMul
	case task.Reduce:
		return sliced && k.Family == Reduce && k.runsReduce(t, op)
	case task.Conv:
		if k.Family == Conv {
			return tiled && k.Channels >= 4 && op.Groups == 1 && convIndexable(t, op) && Phases(op.Window) <= maxPhases
		}
		oneGroup := op.Groups == 1 || op.Outputs/op.Groups%k.Channels == 0
		return sliced && k.Family == Direct && oneGroup && convIndexable(t, op)
	default:
		return false
	}
}

// Phases returns the number of ordinary convolutions that make up a transposed one.
func Phases(w task.Window) int64 { return int64(w[0].Period()) * int64(w[1].Period()) }

func (k Kernel) runsDepthwise(t *task.Task, op task.Conv) bool {
	multiplier, y, x := op.Outputs/op.Groups, op.Window[0], op.Window[1]
	switch {
	case op.Groups != op.Inputs || k.Slices != 1:
		return false
	case k.Channels != 3 && !powerOfTwo(k.Channels, AccessBytes) || multiplier > 1 && multiplier%k.Channels != 0:
		return false
	case !tiles(y, k.Rows) || !tiles(x, k.Columns) || k.Channels*k.Columns*k.Rows > maxSums:
		return false
	case k.Rows > 1 && k.Weights != Dot && min(k.Rows, y.Kernel)*x.Kernel*k.Channels > maxHeld:
		return false
	case k.Weights == Image:
		return k.API == OpenCL && k.DType.IsFloat() && k.Channels == 4 && FitsImage(t.Out.Padded(), op.Taps())
	case k.Weights == Dot:
		threeByThree := func(s task.Slide) bool { return s.Kernel == 3 && s.Dilation == 1 && s.Stride <= 2 && !s.Transposed }
		return k.DType.IsByte() && k.Channels%4 == 0 && multiplier == 1 && threeByThree(y) && threeByThree(x)
	default:
		return true
	}
}

// FitsImage reports whether depthwise weights fit an image: a row for each tap, and four channels to a texel.
func FitsImage(channels, taps int) bool { return max(task.CeilDiv(channels, 4), taps) <= maxImageSide }

// tiles reports whether every tile of that many outputs meets the same few taps.
func tiles(s task.Slide, outputs int) bool {
	return outputs >= 1 && outputs <= 16 && outputs%s.Period() == 0 && (outputs == 1 || s.Stride <= 4) &&
		FootprintOf(s, outputs).Count <= maxUnrolled
}

func (k Kernel) runsReduce(t *task.Task, op task.Reduce) bool {
	if Ranks(op) && (t.Out.Block > 1 || t.In[0].Shape.Size()/t.Out.Shape.Size() > maxRanked) {
		return false
	}
	return k.Channels == 1 || !op.Axes[task.C]
}

// Ranks reports whether a reduction gives indices.
func Ranks(op task.Reduce) bool { return op.Kind == task.ArgMax || op.Kind == task.ArgMin }

// addresses reports whether the kernel text can reach every element of the task's views.
func (k Kernel) addresses(t *task.Task) bool {
	threads := float64(t.Out.Shape.Size()) * float64(k.Slices)
	return len(t.In)-t.Sources() <= maxOperands && threads <= maxElements && t.All(0, func(v *task.View) bool {
		return v.Strip == 0 && v.Span()/v.DType.Size() <= maxElements && max(v.Shape[0], v.Shape[1], v.Shape[2], v.Shape[3]) <= maxCoordinate
	})
}

func windowIndexable(t *task.Task, w task.Window) bool {
	for i, s := range w {
		extent := float64(max(t.In[0].Shape[task.H+i], t.Out.Shape[task.H+i]) + Threads)
		if extent*float64(s.Stride)+float64(s.Kernel)*float64(s.Dilation)+float64(max(s.Pad, -s.Pad)) > maxCoordinate {
			return false
		}
	}
	return float64(w[0].Kernel)*float64(w[1].Kernel) <= maxElements
}

func convIndexable(t *task.Task, op task.Conv) bool {
	const padding = 256 // more than any tile adds to either side of the packed weights
	depth := float64(op.Inputs/op.Groups+AccessBytes)*float64(op.Window[0].Kernel)*float64(op.Window[1].Kernel) + padding
	return t.Origin == task.Index{} && op.Outputs == t.Out.Shape[task.C] &&
		windowIndexable(t, op.Window) && depth*float64(op.Outputs+padding) <= maxElements
}

func powerOfTwo(n, limit int) bool { return n >= 1 && n <= limit && bits.OnesCount(uint(n)) == 1 }
