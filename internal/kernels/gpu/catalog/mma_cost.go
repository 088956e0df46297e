package catalog

import (
	"math"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// What every multiprocessor since Turing has.
const (
	registerFile = 64 << 10
	schedulers   = 4
	// sharedBytesPerCycle is also what L1 looks up in a cycle. l2BytesPerCycle is what one multiprocessor can draw.
	sharedBytesPerCycle, l2BytesPerCycle = 128, 48
)

const (
	// maxRegisters leaves the estimate room to be wrong within the limit of 255.
	maxRegisters = 232
	// stepCycles is the wait in each step of the depth: a barrier, and the first ldmatrix and mma after it.
	stepCycles = 80
)

// A gemm is one launch of an MMA kernel, as the cost model sees it.
type gemm struct {
	Kernel
	launches, matrices, pixels, channels, steps int
	warpPixels, warpChannels, outputLanes       int
	operands                                    [2]gemmOperand
	// remainders says that each step also sums the inputs.
	remainders bool
}

type gemmOperand struct {
	TileCopy
	rows, rowBytes int
	async          bool
	// sectorUse is the part of each sector that a warp's access uses.
	sectorUse float64
	// produced is the instructions for each element, if they are computed rather than loaded.
	produced float64
}

func (d *Device) gemmOf(k Kernel, t *task.Task) *gemm {
	x, y, size := &t.In[0], &t.Out, k.DType.Size()
	g := &gemm{Kernel: k, launches: 1, matrices: 1, channels: y.Padded()}
	g.warpPixels, g.warpChannels, _ = k.WarpTile()
	operand := func(v *task.View, rows, rowBytes, stride int) gemmOperand {
		c := TileCopyOf(v, rowBytes)
		if v.LineBuffer != 0 { // the halo comes from L2 too
			return gemmOperand{c, rows, rowBytes, false, sectorUse(v, c.Run, sharedBytesPerCycle/c.Run, 1) / 2, producedInstructions(v)}
		}
		return gemmOperand{c, rows, rowBytes, d.Capability >= Ampere && c.Width*size >= 4, sectorUse(v, c.Run, sharedBytesPerCycle/c.Run, stride), 0}
	}
	depth := float64(TapElements(x))
	if op, ok := t.Op.(task.Conv); ok {
		stride := op.Window[1].Stride / op.Window[1].Period()
		g.launches = int(min(Phases(op.Window), maxPhases))
		g.pixels, g.outputLanes = task.CeilDiv(y.Shape.Size()/y.Shape[task.C], g.launches), k.OutputLanes(y)
		g.operands[0] = operand(x, k.Columns, k.Depth, stride)
		g.operands[1] = gemmOperand{TileCopy{AccessBytes / size, AccessBytes, min(k.Depth, 128)}, k.Channels, k.Depth, d.Capability >= Ampere, 1, 0}
		g.remainders = k.DType.IsByte() && !op.Narrow
		depth *= tapsPerOutput(&op)
	} else {
		g.matrices, g.pixels, g.outputLanes = y.Shape[task.N]*y.Shape[task.H], y.Shape[task.W], 2
		right, transposed := RightOperand(t)
		g.operands = [2]gemmOperand{operand(x, k.Columns, k.Depth, 1), operand(&right, k.Channels, k.Depth, 1)}
		if transposed {
			g.operands[1] = operand(&right, k.Depth/size, k.Channels*size, 1)
		}
	}
	g.steps = int(min(math.Ceil(depth*float64(size)/float64(k.Depth)), maxElements))
	return g
}

// sectorUse returns the part of each sector that is used by an access to so many bytes of channels
// in each of so many pixels, which are a stride apart.
func sectorUse(v *task.View, bytes, pixels, stride int) float64 {
	run := channelRun(v) * v.DType.Size()
	if run >= sectorBytes && (bytes < run || stride > 1) {
		return float64(min(bytes, run)) / float64(task.RoundUp(min(bytes, run), sectorBytes))
	}
	return min(float64(run*pixels*stride)/sectorBytes, 1) / min(float64(stride), max(sectorBytes/float64(run), 1))
}

func (g *gemm) threads() int { return WarpThreads * g.Warps }

// accesses returns the loads or copies that one thread makes of an operand in each step, and the
// rows that they lie in.
func (g *gemm) accesses(o *gemmOperand) (count, rows int) {
	count = task.CeilDiv(o.rows*o.rowBytes/(o.Width*g.DType.Size()), g.threads())
	return count, task.CeilDiv(o.rows*(o.Run/o.Unit), g.threads())
}

// registers estimates what a thread needs in the main loop.
func (g *gemm) registers() int {
	const addressing = 24
	registers := addressing + g.warpPixels*g.warpChannels/WarpThreads + (g.warpPixels+g.warpChannels)/4
	if g.remainders {
		registers += g.warpPixels / 4
	}
	for i := range g.operands {
		o := &g.operands[i]
		count, rows := g.accesses(o)
		if o.produced > 0 {
			registers += fusedRegisters
			continue
		}
		registers += 2 * rows
		if !o.async {
			registers += count * (1 + task.CeilDiv(o.Width*g.DType.Size(), 4))
		} else if o.Unit < AccessBytes {
			registers += count
		}
	}
	return registers
}

// mmaCost prices a multiprocessor's work-groups, which run in waves of as many as fit. A wave
// takes as long as its busiest unit, or as the chain of waits within one work-group.
func (d *Device) mmaCost(k Kernel, t *pricedTask) work {
	g := d.gemmOf(k, t.Task)
	groups := float64(g.matrices) * tilesOf(g.pixels, k.Columns) * tilesOf(g.channels, k.Channels)
	each := math.Ceil(groups / d.Multiprocessors)
	resident := min(d.Capability.sharedBytes()/k.SharedBytes(max(g.steps, 1)), registerFile/(g.registers()*g.threads()), 1024/g.threads())
	waves := math.Ceil(each / float64(max(resident, 1)))

	cyclesPerMicrosecond := 1e3 * d.Gigahertz
	l2 := min(l2BytesPerCycle, 1e3*d.L2GBs/cyclesPerMicrosecond/min(groups, d.Multiprocessors))
	step, epilogue := d.stepCycles(g, l2), g.epilogueCycles(t.Task, l2)
	latency, inFlight := d.Latency*cyclesPerMicrosecond, 1.0
	if g.operands[0].async && g.operands[1].async {
		inFlight = float64(k.Stages - 1)
	}
	steps := float64(g.steps)
	alone := latency + steps*(step+stepCycles) + max(steps-inFlight, 0)*max(latency/inFlight-step-stepCycles, 0) + 2*epilogue
	o := &g.operands[0]
	if o.produced > 0 { // whose loads are waited for, two rows at a time
		count, rows := g.accesses(o)
		alone = steps*(latency*float64(count/min(rows, 2))+step+stepCycles) + 2*epilogue
	}
	cycles := max(each*(steps*step+epilogue), waves*alone)

	return work{launches: float64(g.launches), latencies: 1, bytes: t.coalescedBytes + t.weightBytes, busy: float64(g.launches) * cycles / cyclesPerMicrosecond}
}

// stepCycles returns what one step of a work-group takes of the busiest of four units: tensor
// cores, shared memory, the schedulers and the path from L2. A little of the others shows.
func (d *Device) stepCycles(g *gemm, l2BytesPerCycle float64) float64 {
	fragments := float64(g.warpPixels / 16 * g.warpChannels / 8)
	if g.remainders {
		fragments += float64(g.warpPixels / 16)
	}
	parts, warps := float64(g.Depth/MMABytes/g.Slices), float64(g.Warps)
	operations := 2 * 16 * 8 * float64(MMABytes/g.DType.Size()) * fragments * parts * warps
	tensor := operations / (1e3 * d.tensorRate(g.DType) / d.Gigahertz / d.Multiprocessors)

	matrices := float64(g.warpPixels+g.warpChannels) / 16 * parts
	shared, instructions, sectors := 4*matrices*warps, 12+matrices+fragments*parts, 0.0
	if g.TF32 {
		instructions += float64(g.warpPixels) / 2 * parts
	}
	for i := range g.operands {
		o := &g.operands[i]
		count, rows := g.accesses(o)
		moved := float64(o.rows*o.rowBytes) / o.sectorUse
		sectors += moved
		shared += max(moved/sharedBytesPerCycle, 2*float64(count)*warps)
		instructions += float64(4*count+8*task.CeilDiv(count, rows)) + float64(count*o.Width)*o.produced
		if o.produced > 0 { // each tap and each weight passes through L1
			shared += 2 * maxFusedTaps * float64(o.rows*o.rowBytes) / sharedBytesPerCycle
		}
	}
	issue, l2 := instructions*warps/min(warps, schedulers), sectors/l2BytesPerCycle
	busiest := max(tensor, shared, issue, l2)
	return busiest + (tensor+shared+issue+l2-busiest)/8
}

// epilogueCycles returns what a work-group takes to set out, to sum its slices and to write its tile.
func (g *gemm) epilogueCycles(t *task.Task, l2BytesPerCycle float64) float64 {
	y, outputs := &t.Out, float64(g.Columns*g.Channels)
	tensors := 1.0
	for i := t.Sources(); i < len(t.In); i++ {
		tensors += min(float64(t.In[i].Bytes())/float64(y.Bytes()), 1)
	}
	perOutput := float64(2+len(t.Post)+g.Slices) + tensors*channelAccesses(y, g.outputLanes)/float64(g.outputLanes)
	warps := float64(g.Warps / g.Slices)
	issue := (4*indexInstructions*warps + outputs/WarpThreads*perOutput) / min(warps, schedulers)
	sectors := tensors * outputs * float64(y.DType.Size()) / sectorUse(y, 4*g.outputLanes*y.DType.Size(), 8, 1)
	return max(issue, sectors/l2BytesPerCycle)
}

// tensorRate returns the tensor cores' operations on a type, in 10^12 a second.
func (d *Device) tensorRate(dtype formats.DType) float64 {
	switch dtype {
	case formats.Float16:
		return d.Tensor.F16
	case formats.Float32:
		return d.Tensor.TF32
	case formats.Int8, formats.Uint8:
		return d.Tensor.I8
	default:
		return 0
	}
}
