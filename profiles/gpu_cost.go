package profiles

import (
	"math"

	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Costs in instruction slots.
const (
	gpuThreadSlots = 30 // finding a thread's place
	gpuAccessSlots = 6  // a load or a store, with its address and its guard
	gpuStepSlots   = 3  // a post-op or a conversion
)

const (
	// gpuCacheSpeed is the last cache's bandwidth over memory's, and gpuNearCache the bytes that need not come from it twice.
	gpuCacheSpeed, gpuNearCache = 3, 32 << 10
	// gpuSectorBytes is the least that memory moves.
	gpuSectorBytes = 32
	// gpuThreadsPerLane is how many threads it takes to keep one lane busy.
	gpuThreadsPerLane = 4
)

// gpuWork is what one launch asks of the device.
type gpuWork struct {
	threads float64
	// slots and trips are for one thread: instructions, and reads that wait for one another.
	slots, trips float64
	// reread is the bytes that come again from the last cache.
	reread float64
	// coalesced says that the kernel reads its first input in that input's own order.
	coalesced bool
}

// cost is a roofline: memory or instructions, whichever takes longer, after the launch and the
// latency that nothing hides. A little of the shorter one shows, which also breaks ties.
func (g *gpu) cost(k catalog.Kernel, tasks []task.Task) (total float64) {
	for i := range tasks {
		t := &tasks[i]
		w, launches := g.work(k, t), 1.0
		bytes := float64(t.Out.Bytes())
		for j := range t.In {
			read := float64(t.In[j].Bytes())
			if j > 0 || !w.coalesced {
				read *= gpuWaste(&t.In[j], &t.Out)
			}
			bytes += read
		}
		switch op := t.Op.(type) {
		case task.Conv:
			bytes += gpuWeightBytes(k, op)
			if k.Family == catalog.Conv {
				launches = float64(catalog.Phases(op.Window))
			}
		case task.Copy:
			launches, bytes = float64(op.Inputs), min(bytes, 3*float64(t.Out.Bytes()))
		}
		memory := (bytes + w.reread/gpuCacheSpeed) / (1e3 * g.MemoryGBs)
		issue := w.slots * max(w.threads/g.Lanes, gpuThreadsPerLane) / (1e3 * g.Gigahertz)
		total += launches*(g.Launch+w.trips*g.Latency) + max(memory, issue) + min(memory, issue)/4
	}
	return total
}

func gpuWeightBytes(k catalog.Kernel, op task.Conv) float64 {
	return float64(op.Outputs) * float64(op.Inputs/op.Groups) * float64(op.Taps()) * float64(k.DType.Size())
}

// gpuWaste returns how many times its size it costs to read a view in the order of another.
// Caches catch part of what a sector holds beyond the bytes that were asked for.
func gpuWaste(v, order *task.View) float64 {
	run := v.DType.Size()
	switch {
	case v.Bytes() < order.Bytes()/16 || v.Strides == order.Strides:
		return 1
	case catalog.Innermost(v) != catalog.Innermost(order):
	case v.Block == order.Block && (v.Strides[task.N] < v.Strides[task.W]) == (order.Strides[task.N] < order.Strides[task.W]):
		return 1
	default:
		run *= min(gpuRun(v), gpuRun(order))
	}
	return math.Sqrt(max(gpuSectorBytes/float64(run), 1))
}

// gpuRun returns how many channels lie side by side.
func gpuRun(v *task.View) int {
	switch {
	case v.Block > 1:
		return v.Block
	case v.Strides[task.C] <= 1:
		return v.Shape[task.C]
	default:
		return 1
	}
}

// gpuAccesses returns the slots that it takes to read or write lanes that lie in runs of that length.
func gpuAccesses(v *task.View, lanes, run int) float64 {
	width := min(lanes&-lanes, run&-run, catalog.AccessBytes/v.DType.Size())
	return gpuAccessSlots * float64(lanes/max(width, 1))
}

func (g *gpu) work(k catalog.Kernel, t *task.Task) gpuWork {
	x, y := &t.In[0], &t.Out
	over := func(extent, tile int) float64 { return float64(task.CeilDiv(extent, tile)) }
	lanes, read, write := float64(k.Channels), gpuAccesses(x, k.Channels, gpuRun(x)), gpuAccesses(y, k.Channels, gpuRun(y))
	finish := write*float64(1+len(t.In)-t.Sources()) + lanes*gpuStepSlots*float64(1+len(t.Post))
	w := gpuWork{
		threads: float64(y.Shape[task.N]*k.Slices) * over(y.Padded(), k.Channels) * over(y.Shape[task.H], k.Rows) * over(y.Shape[task.W], k.Columns),
		slots:   finish * float64(k.Columns*k.Rows),
		trips:   1,
	}
	switch op := t.Op.(type) {
	case task.Map, task.Table, task.Copy:
		w.threads = float64(y.Bytes()/y.DType.Size()) / lanes
		w.slots = gpuAccessSlots*float64(1+len(t.In)) + lanes*gpuStepSlots*float64(len(t.Post))
		if w.coalesced = k.Family == catalog.Relayout; w.coalesced {
			w.slots, w.trips = w.slots+lanes*gpuStepSlots*2, 1.5
		} else if catalog.Innermost(x) != catalog.Innermost(y) {
			w.slots += lanes * gpuAccessSlots
		}
	case task.Pool:
		w.slots += float64(op.Taps()) * (read + lanes)
	case task.Resize:
		w.slots, w.trips = w.slots+4*(read+lanes), 2
	case task.Warp:
		w.slots, w.trips = w.slots+4*(read+lanes)+200, 2
	case task.MatMul:
		depth := float64(x.Shape[task.C])
		w.slots += depth * (write + float64(k.Columns)*(gpuAccessSlots+lanes))
		w.trips += depth / 8
	case task.Reduce:
		fibre := 1
		for axis, reduced := range op.Axes {
			if reduced {
				fibre *= x.Shape[axis]
			}
		}
		steps := over(fibre, k.Slices)
		if y.Shape == x.Shape {
			w.threads, steps = w.threads/float64(fibre), 3*steps
		}
		w.slots += steps*(read+2*lanes) + gpuSharing(k)
		w.trips += steps / 4
	case task.Conv:
		g.convolve(&w, k, t, op)
	}
	w.slots += gpuThreadSlots
	return w
}

// gpuSharing returns the slots that it takes to sum over the threads that share an output.
func gpuSharing(k catalog.Kernel) float64 {
	return float64((k.Slices - 1) * k.Channels * gpuStepSlots)
}

// convolve adds a convolution's own work to that of its epilogue.
func (g *gpu) convolve(w *gpuWork, k catalog.Kernel, t *task.Task, op task.Conv) {
	x, y := &t.In[0], &t.Out
	lanes, outputs := float64(k.Channels), float64(k.Columns*k.Rows)
	taps := float64(op.Taps())
	met := taps / float64(catalog.Phases(op.Window)) // by one output
	unpack, multiply := 0.0, 1.0
	if k.DType.Size() < 4 {
		unpack = lanes
	}
	if k.DType.IsByte() {
		multiply = 2
	}
	switch k.Family {
	case catalog.Depthwise:
		rows, columns := float64(catalog.FootprintOf(op.Window[0], k.Rows).Count), float64(catalog.FootprintOf(op.Window[1], k.Columns).Count)
		read := gpuAccesses(x, k.Channels, gpuRun(x))
		if k.Planar(t) {
			body := float64(k.Columns * op.Window[1].Stride)
			read = (gpuAccesses(x, k.Columns, x.Shape[task.W])*body/float64(k.Columns) + max(columns-body, 0)*gpuAccessSlots) / columns
			w.slots -= float64(k.Rows) * (float64(k.Columns)*gpuAccessSlots - gpuAccesses(y, k.Columns, y.Shape[task.W]))
		} else if y.Block > 1 && y.Block*y.DType.Size() < gpuSectorBytes && y.Strides[task.W] == y.Block {
			// Neighbouring threads are a tile apart, so each access touches more sectors.
			read *= math.Sqrt(float64(k.Columns))
		}
		if k.Weights == catalog.Dot {
			met, unpack = 3, lanes/2
		}
		w.slots += rows*columns*(read+unpack) + taps*(gpuAccessSlots+unpack) + outputs*lanes*met*multiply
	case catalog.Direct:
		steps := math.Ceil(float64(op.Inputs/op.Groups) * taps / float64(k.Slices))
		w.slots += steps*(3*gpuAccessSlots+unpack+lanes*multiply) + gpuSharing(k)
		w.trips += steps / 4
		if weights := gpuWeightBytes(k, op); weights > gpuNearCache {
			w.reread = weights * float64(y.Shape.Size()/op.Outputs-1)
		}
	default:
		depth := float64(op.Inputs) * met
		if k.DType.IsByte() {
			depth = float64(task.CeilDiv(op.Inputs, 4)) * met
			if !g.Dot {
				multiply = 8
			}
		}
		across := k.Across(y.Padded())
		pixels := catalog.Threads / across * k.Columns
		pixelTiles, channelTiles := float64(task.CeilDiv(y.Shape.Size()/op.Outputs, pixels)), float64(task.CeilDiv(y.Padded(), across*k.Channels))
		stages := math.Ceil(depth / 16)
		fetch := math.Ceil(4*float64(pixels)/catalog.Threads) * (gpuAccesses(x, 4, gpuRun(x)) + 4*gpuAccessSlots)
		w.threads, w.coalesced = pixelTiles*channelTiles*catalog.Threads, true
		w.reread = (pixelTiles-1)*gpuWeightBytes(k, op) + (channelTiles-1)*float64(x.Bytes())
		w.slots += stages * (16*(outputs*lanes*multiply+outputs+lanes) + fetch + 4*gpuAccessSlots)
		w.trips += stages / 2
	}
}
