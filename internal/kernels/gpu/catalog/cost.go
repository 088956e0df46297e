package catalog

import (
	"math"

	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Costs in instructions.
const (
	indexInstructions  = 30 // finding a thread's place
	accessInstructions = 6  // a load or a store, with its address and its bounds check
	sharedInstructions = 18 // a store to shared memory and a load from it, which issue at a quarter of the rate
	postOpInstructions = 3  // a post-op or a conversion
)

const (
	// l1Bytes is what need not come from L2 twice.
	l1Bytes = 32 << 10
	// partialStore is what a store to part of a sector costs L2, in whole sectors read.
	partialStore = 2.5
	// sectorBytes is the least that memory moves.
	sectorBytes = 32
	// threadsPerLane is how many threads it takes to keep one lane busy.
	threadsPerLane = 4
)

// work is what a task asks of the device.
type work struct {
	launches, threads float64
	// instructions and latencies are for one thread. The second counts loads that wait for one another.
	instructions, latencies float64
	// bytes is the size of the tensors and weights, and l2Bytes what else passes to and from L2.
	bytes, l2Bytes float64
	// busy is the microseconds that the multiprocessors take, for work that gives no threads.
	busy float64
}

// Cost returns the microseconds that a kernel takes on tasks that it fits. It is a roofline: memory
// or instructions, whichever takes longer, after the launch and the latency that nothing hides.
// A little of the shorter one shows, which also breaks ties.
func (d *Device) Cost(k Kernel, tasks []task.Task) float64 {
	priced, _ := appendPriced(nil, tasks)
	return d.cost(k, priced)
}

func (d *Device) cost(k Kernel, tasks []pricedTask) (total float64) {
	for i := range tasks {
		w := tasks[i].cost(d, k, &tasks[i])
		memory := d.memoryTime(w)
		issue := w.busy
		if w.threads > 0 {
			issue = (w.instructions + indexInstructions) * max(w.threads/d.Lanes, threadsPerLane) / (1e3 * d.Gigahertz)
		}
		total += w.launches*(d.Launch+w.latencies*d.Latency) + max(memory, issue) + min(memory, issue)/4
	}
	return total
}

// memoryTime takes a task that fits a quarter of L2 to find its data there, and one that overflows it to find none.
func (d *Device) memoryTime(w work) float64 {
	missed := 1.0
	if d.L2MiB > 0 {
		missed = min(max((4*w.bytes/(d.L2MiB*(1<<20))-1)/3, 0), 1)
	}
	return (missed*w.bytes/d.MemoryGBs + ((1-missed)*w.bytes+w.l2Bytes)/d.L2GBs) / 1e3
}

// TransferCost returns the microseconds that an upload or a download takes.
func (d *Device) TransferCost(bytes int) float64 { return d.Transfer + float64(bytes)/(1e3*d.LinkGBs) }

// epilogueWork returns the work of a kernel that reads its inputs in the output's order, and does
// nothing but its post-ops and its stores.
func epilogueWork(k Kernel, t *pricedTask) work {
	y := &t.Out
	epilogue := channelAccesses(y, k.Channels)*float64(1+len(t.In)-t.Sources()) + float64(k.Channels)*postOpInstructions*float64(1+len(t.Post))
	return work{
		launches:     1,
		threads:      float64(y.Shape[task.N]*k.Slices) * tilesOf(y.Padded(), k.Channels) * tilesOf(y.Shape[task.H], k.Rows) * tilesOf(y.Shape[task.W], k.Columns),
		instructions: epilogue * float64(k.Columns*k.Rows),
		latencies:    1,
		bytes:        t.bytes,
	}
}

func tilesOf(extent, tile int) float64 { return float64(task.CeilDiv(extent, tile)) }

// traffic returns the bytes that a task's tensors cost. coalesced says that the first input is read in its own order.
func traffic(t *task.Task, coalesced bool) float64 {
	bytes := float64(t.Out.Bytes())
	for i := range t.In {
		read := float64(t.In[i].Bytes())
		if i > 0 || !coalesced {
			read *= overfetch(&t.In[i], &t.Out)
		}
		bytes += read
	}
	return bytes
}

// overfetch returns how many times its size it costs to read a view in the order of another.
// Caches catch part of what a sector holds beyond the bytes that were asked for.
func overfetch(v, order *task.View) float64 {
	run := v.DType.Size()
	switch {
	case v.Bytes() < order.Bytes()/16 || v.Strides == order.Strides:
		return 1
	case Innermost(v) != Innermost(order):
	case v.Block == order.Block && (v.Strides[task.N] < v.Strides[task.W]) == (order.Strides[task.N] < order.Strides[task.W]):
		return 1
	default:
		run *= min(channelRun(v), channelRun(order))
	}
	return math.Sqrt(max(sectorBytes/float64(run), 1))
}

// channelRun returns how many channels lie side by side.
func channelRun(v *task.View) int {
	switch {
	case v.Block > 1:
		return v.Block
	case v.Strides[task.C] <= 1:
		return v.Shape[task.C]
	default:
		return 1
	}
}

// accesses returns the instructions that it takes to read or write lanes that lie in runs of that length.
func accesses(v *task.View, lanes, run int) float64 {
	width := min(lanes&-lanes, run&-run, AccessBytes/v.DType.Size())
	return accessInstructions * float64(lanes/max(width, 1))
}

func channelAccesses(v *task.View, lanes int) float64 { return accesses(v, lanes, channelRun(v)) }

// splitKInstructions returns what it takes to sum over the threads that share an output.
func splitKInstructions(k Kernel) float64 {
	return float64((k.Slices - 1) * k.Channels * postOpInstructions)
}
