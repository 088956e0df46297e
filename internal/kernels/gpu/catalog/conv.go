package catalog

import (
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// maxPhases bounds the launches of a transposed convolution.
const maxPhases = 16

// convTypes lists the input types for which weights can be packed.
var convTypes = []formats.DType{formats.Float32, formats.Float16, formats.Int8, formats.Uint8}

// Phases returns the number of ordinary convolutions that make up a transposed one.
func Phases(w task.Window) int64 { return int64(w[0].Period()) * int64(w[1].Period()) }

func convFits(k Kernel, t *pricedTask) bool {
	op := &t.conv
	switch k.Family {
	case Depthwise:
		return depthwiseFits(k, t.Task, op)
	case Conv:
		return k.isRegisterTile(Conv) && k.Channels >= 4 && op.Groups == 1 && t.phases <= maxPhases
	case MMA:
		return mmaConvFits(k, op)
	case Direct:
		return k.isSplitK(Direct) && (op.Groups == 1 || op.Outputs/op.Groups%k.Channels == 0)
	default:
		return false
	}
}

// convHasKernels holds what every family asks of a convolution.
func convHasKernels(t *task.Task, op *task.Conv) bool {
	return slices.Contains(convTypes, t.In[0].DType) && convFitsInt32(t, op)
}

func convFitsInt32(t *task.Task, op *task.Conv) bool {
	const padding = 256 // more than any tile adds to either side of the packed weights
	depth := float64(op.Inputs/op.Groups+AccessBytes)*float64(op.Window[0].Kernel)*float64(op.Window[1].Kernel) + padding
	return t.Origin == task.Index{} && op.Outputs == t.Out.Shape[task.C] &&
		windowFitsInt32(t, op.Window) && depth*float64(op.Outputs+padding) <= maxElements
}

func convCandidates(d *Device, list []Kernel, t *task.Task) []Kernel {
	op := t.Op.(task.Conv)
	if t.Out.LineBuffer != 0 {
		return d.fusedCandidates(list, t)
	}
	if op.Groups == op.Inputs {
		list = d.appendKernels(list, Depthwise, t, d.depthwiseKnobs(t, op)...)
	}
	if op.Groups > 1 && op.Outputs/op.Groups%4 != 0 {
		return d.appendKernels(list, Direct, t, splitK(1, 1))
	}
	if op.Groups == 1 {
		list = d.mmaCandidates(list, t)
	}
	list = d.appendKernels(list, Conv, t, tile(4, 1, 1), tile(4, 2, 1), tile(4, 4, 1), tile(8, 4, 1), tile(8, 8, 1))
	return d.appendKernels(list, Direct, t, splitK(4, 1), splitK(4, 8), splitK(4, 32))
}

func convCost(d *Device, k Kernel, t *pricedTask) work {
	op := &t.conv
	switch k.Family {
	case Depthwise:
		return d.depthwiseCost(k, t, op)
	case Direct:
		return directCost(k, t, op)
	case MMA:
		return d.mmaCost(k, t)
	case Conv:
		return d.implicitGEMMCost(k, t, op)
	default:
		panic("catalog: no cost for a convolution by " + k.Family) // it does not fit
	}
}

func weightBytes(d formats.DType, op *task.Conv) float64 {
	return float64(op.Outputs) * float64(op.Inputs/op.Groups) * float64(op.Taps()) * float64(d.Size())
}

// PackedBytes returns the size on the device of a task's filter and bias, padded to the blocks of its tensors, or 0 if it has none.
func PackedBytes(t *task.Task) int64 {
	op, convolves := t.Op.(task.Conv)
	if !convolves {
		return 0
	}
	if op.Groups == 1 {
		op.Inputs = t.In[0].Padded()
	}
	op.Outputs = t.Out.Padded()
	return int64(weightBytes(t.In[0].DType, &op)) + 4*int64(op.Outputs)
}

// tapsPerOutput is fewer than the window's taps if it is transposed.
func tapsPerOutput(op *task.Conv) float64 { return float64(op.Taps()) / float64(Phases(op.Window)) }

// arithmetic returns the instructions that widen one vector, and those of one multiply-add.
func arithmetic(k Kernel) (unpack, multiply float64) {
	if k.DType.Size() < 4 {
		unpack = float64(k.Channels)
	}
	if k.DType.IsByte() {
		return unpack, 2
	}
	return unpack, 1
}

func directCost(k Kernel, t *pricedTask, op *task.Conv) work {
	w, weights := epilogueWork(k, t), t.weightBytes
	unpack, multiply := arithmetic(k)
	iterations := math.Ceil(float64(op.Inputs/op.Groups) * float64(op.Taps()) / float64(k.Slices))
	w.instructions += iterations*(3*accessInstructions+unpack+float64(k.Channels)*multiply) + splitKInstructions(k)
	w.latencies += iterations / 4
	w.bytes += weights
	if weights > l1Bytes {
		w.l2Bytes = weights * float64(t.Out.Shape.Size()/op.Outputs-1)
	}
	return w
}

// ChannelThreads returns how many of a Conv group's threads lie side by side along the output channels.
// The rest lie along the pixels. A wide tile reads the input fewer times, but may idle at the edge.
func (k Kernel) ChannelThreads(channels int) int {
	threads := 16
	for threads > 4 && task.RoundUp(channels, threads*k.Channels) > channels+channels/8 {
		threads /= 2
	}
	return threads
}

func (d *Device) implicitGEMMCost(k Kernel, t *pricedTask, op *task.Conv) work {
	x, y, w := &t.In[0], &t.Out, epilogueWork(k, t)
	_, multiply := arithmetic(k)
	depth := float64(op.Inputs) * t.tapsPerOutput
	if k.DType.IsByte() {
		depth = tilesOf(op.Inputs, 4) * t.tapsPerOutput
		if !d.Dot {
			multiply = 8
		}
	}
	across := k.ChannelThreads(y.Padded())
	pixels := Threads / across * k.Columns
	pixelTiles, channelTiles := tilesOf(y.Shape.Size()/op.Outputs, pixels), tilesOf(y.Padded(), across*k.Channels)
	stages, nr, mr := math.Ceil(depth/16), float64(k.Channels), float64(k.Columns)
	fetch := tilesOf(4*pixels, Threads) * (channelAccesses(x, 4) + 4*accessInstructions)
	w.launches, w.threads = float64(t.phases), pixelTiles*channelTiles*Threads
	w.bytes = t.coalescedBytes + t.weightBytes
	w.l2Bytes = (pixelTiles-1)*t.weightBytes + (channelTiles-1)*float64(x.Bytes())
	w.instructions += stages * (16*(mr*nr*multiply+mr+nr) + fetch + 4*accessInstructions)
	w.latencies += stages / 2
	if x.LineBuffer != 0 {
		w.instructions += tilesOf(4*pixels, Threads) * stages * 4 * float64(x.Shape[task.C]) / depth * producedInstructions(x)
		w.latencies += stages / 2
	}
	return w
}
