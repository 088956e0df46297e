package catalog

import "github.com/layoutopt/layoutopt/internal/kernels/task"

// maxIndexed is the longest axis whose every index a float32 holds.
const maxIndexed = 1 << 24

// GivesIndices reports whether a reduction is ArgMax or ArgMin.
func GivesIndices(op task.Reduce) bool { return op.Kind == task.ArgMax || op.Kind == task.ArgMin }

// Reductions gives the kernel text's name for each reduction that gives values.
var Reductions = map[task.Reduction]string{
	task.Sum: "TOTAL", task.Max: "MAXIMUM", task.Min: "MINIMUM",
	task.Softmax: "SOFTMAX", task.LogSoftmax: "LOG_SOFTMAX", task.Normalize: "NORMALIZE",
}

func reduceFits(k Kernel, t *pricedTask) bool {
	op := t.Op.(task.Reduce)
	if k.Variant == Sum {
		return sumFits(k, t.Task, op)
	}
	if !k.isSplitK(Reduce) || k.Channels > 1 && op.Axes[task.C] {
		return false
	}
	if GivesIndices(op) {
		return t.Out.Block == 1 && t.In[0].Shape.Size()/t.Out.Shape.Size() <= maxIndexed
	}
	return Reductions[op.Kind] != ""
}

func reduceCandidates(d *Device, list []Kernel, t *task.Task) []Kernel {
	channels := min(vectorChannels(t), 4)
	if t.Op.(task.Reduce).Axes[task.C] {
		channels = 1
	}
	return d.appendKernels(list, Reduce, t, splitK(channels, 1), splitK(channels, 8), splitK(channels, 32), splitK(channels, Threads))
}

func reduceCost(_ *Device, k Kernel, t *pricedTask) work {
	if k.Variant == Sum {
		return work{busy: absorbedCost}
	}
	x, w, length := &t.In[0], epilogueWork(k, t), 1
	for axis, reduced := range t.Op.(task.Reduce).Axes {
		if reduced {
			length *= x.Shape[axis]
		}
	}
	iterations := tilesOf(length, k.Slices)
	if t.Out.Shape == x.Shape { // a normalization, in three passes
		w.threads, iterations = w.threads/float64(length), 3*iterations
	}
	w.instructions += iterations*(channelAccesses(x, k.Channels)+2*float64(k.Channels)) + splitKInstructions(k)
	w.latencies += iterations / 4
	return w
}
