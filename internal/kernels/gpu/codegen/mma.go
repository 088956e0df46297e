package codegen

import (
	"bytes"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// mmaConv emits a convolution as an implicit GEMM on tensor cores, pixels by depth times depth by channels:
//
//	for each work-group's tile of Columns pixels by Channels channels:
//		for each step of Depth bytes (taps, then input channels):
//			copy a later step's inputs and weights into shared memory, Stages - 1 steps ahead
//			in each warp, for its slice of this step, 32 bytes at a time:
//				ldmatrix its fragments, and acc[i][j] += mma(input[i], weight[j])
//		sum acc over the slices
//		epilogue(acc)
func mmaConv(k catalog.Kernel, t task.Task) []Launch { return fusedMMAConv(k, t, nil) }

func fusedMMAConv(k catalog.Kernel, t task.Task, producer *task.Task) []Launch {
	op := t.Op.(task.Conv)
	if producer == nil && op.Window == task.Point && [2]int(t.In[0].Shape[task.H:]) == [2]int(t.Out.Shape[task.H:]) {
		// With one axis of pixels, their addresses take no division.
		t, _ = t.Merged(task.H, task.W)
		t, _ = t.Merged(task.N, task.W)
	}
	return eachPhase(t, task.RoundUp(t.Out.Padded(), k.Channels), func(t task.Task, w task.Window, f filter) Launch {
		var b builder
		x, y := &t.In[0], &t.Out
		pixels := mapThreads(y, task.Whole(y.Shape).With(task.C, task.Span{To: 1}), unit)
		steps := b.gemm(k, &t, w, threadMap{}, pixels, producer)

		lanes, stepElements, tapElements := k.OutputLanes(y), k.Depth/x.DType.Size(), catalog.TapElements(x)
		weights := task.View{DType: f.dtype(), Shape: task.Index{1, steps * stepElements, 1, f.channels}, Block: stepElements}
		weights.Strides[task.C], weights.Strides[task.W] = f.channels*stepElements, stepElements
		weights.Data = f.packed(weights.Shape.Size(), func(output, input, tap int) int {
			return weights.Along(task.C, tap*tapElements+input) + weights.Along(task.W, fragmentRow(output, lanes))
		})
		if k.TF32 {
			roundToTF32(raw.Slice[uint32](weights.Data))
		}
		b.right(k, weights, false, stored(&weights))
		b.flag("RIGHT_IS_PACKED", true)
		b.accumulators(t, &f, f.packedBias(steps*stepElements, x.Zero), gemmOutput(k, y, lanes), lanes)
		return b.finish("mma")
	})
}

// mmaMatMul emits the loop nest of mmaConv for each pair of matrices, as a 1x1 convolution whose weights are a tensor.
func mmaMatMul(k catalog.Kernel, t task.Task) []Launch {
	const lanes = 2 // as mma.sync leaves them, since the weights cannot be packed in another order
	var b builder
	y, one := &t.Out, task.Span{To: 1}
	matrices := mapThreads(y, task.Whole(y.Shape).With(task.C, one).With(task.W, one), unit)
	rows := mapThreads(y, task.Whole(unit).With(task.W, task.Span{To: y.Shape[task.W]}), unit)
	steps := b.gemm(k, &t, task.Point, matrices, rows, nil)

	right, transposed := catalog.RightOperand(&t)
	depth, channels := task.Span{To: steps * k.Depth / k.DType.Size()}, task.Span{To: task.RoundUp(y.Shape[task.C], k.Channels)}
	if transposed {
		depth, channels = channels, depth
	}
	b.right(k, right, transposed, stored(&right).With(task.C, depth).With(task.W, channels))
	b.flag("RIGHT_IS_PACKED", false)
	b.macro("ACCUMULATOR", "float")
	b.zeros("bias", formats.Float32, lanes)
	b.zeros("remainders", formats.Int32, lanes)
	b.flag("REMAINDERS", false)
	b.epilogue(&t, gemmOutput(k, y, lanes))
	return []Launch{b.finish("mma")}
}

// gemm declares the tiles and the first operand, and returns the steps of the depth.
func (b *builder) gemm(k catalog.Kernel, t *task.Task, w task.Window, matrices, pixels threadMap, producer *task.Task) (steps int) {
	x, y := t.In[0], &t.Out
	warpPixels, warpChannels, _ := k.WarpTile()
	pixelTiles, channelTiles := task.CeilDiv(pixels.count(), k.Columns), task.CeilDiv(y.Padded(), k.Channels)
	steps = max(task.CeilDiv(w.Taps()*catalog.TapElements(&x)*x.DType.Size(), k.Depth), 1)
	b.Grid = Grid{matrices.count() * pixelTiles * channelTiles, catalog.WarpThreads * k.Warps, k.SharedBytes(steps)}
	b.awaitsLate = true
	b.spareRegisters = warpPixels*warpChannels <= 32*32 || producer != nil // the others gain more from another group
	b.producer(producer, catalog.TileCopyOf(&x, k.Depth).Width, steps*k.Depth/x.DType.Size())

	b.macro("MATRIX(i)", matrices.String())
	b.macro("PIXEL(i)", pixels.String())
	b.constant("PIXELS", pixels.count())
	b.constant("PIXEL_TILES", pixelTiles)
	b.constant("CHANNEL_TILES", channelTiles)
	b.constant("TILE_M", k.Columns)
	b.constant("TILE_N", k.Channels)
	b.constant("WARP_M", warpPixels)
	b.constant("WARP_N", warpChannels)
	b.constant("SLICES", k.Slices)
	b.constant("STEP_BYTES", k.Depth)
	b.constant("STEP_ELEMENTS", k.Depth/x.DType.Size())
	b.constant("STEPS", steps)
	b.constant("STAGES", k.Stages)
	b.constant("TAPS", w.Taps())
	b.constant("TAP_ELEMENTS", catalog.TapElements(&x))

	w[0].Kernel, w[1].Kernel = max(w[0].Kernel, 1), max(w[1].Kernel, 1) // a phase may have no taps
	b.window(w, 1, 1)
	b.tileCopy("LEFT", "x", x, k.Depth, inputReach(task.Whole(y.Shape), w).With(task.C, stored(&x)[task.C]))
	b.table("zero_points", formats.Uint8, bytes.Repeat([]byte{byte(x.Zero)}, catalog.AccessBytes), 1)
	return steps
}

func (b *builder) right(k catalog.Kernel, v task.View, transposed bool, reach task.Box) {
	rows, rowBytes := k.Channels, k.Depth
	if transposed {
		rows, rowBytes = k.Depth/v.DType.Size(), k.Channels*v.DType.Size()
	}
	b.flag("RIGHT_IS_TRANSPOSED", transposed)
	b.constant("RIGHT_ROWS", rows)
	b.constant("RIGHT_ROW_BYTES", rowBytes)
	b.tileCopy("RIGHT", "right", v, rowBytes, reach)
}

// tileCopy declares a view, and how its tiles are copied to shared memory.
func (b *builder) tileCopy(prefix, name string, v task.View, rowBytes int, reach task.Box) {
	c := catalog.TileCopyOf(&v, rowBytes)
	b.constant(prefix+"_ACCESS", c.Width*v.DType.Size())
	b.constant(prefix+"_RUN", c.Run)
	b.input(name, v, access{task.C, c.Width, reach})
}

func gemmOutput(k catalog.Kernel, y *task.View, lanes int) access {
	return access{task.C, lanes, stored(y).With(task.C, task.Span{To: task.RoundUp(y.Padded(), k.Channels)})}
}

// fragmentRow returns the row of the packed weights for an output channel. mma.sync gives thread t
// of each four the columns 2t and 2t+1 of every 8. In this order, those of lanes/2 fragments are
// neighbouring channels, which it can store at once.
func fragmentRow(channel, lanes int) int {
	thread, lane := channel/lanes%4, channel%lanes
	return channel - channel%(4*lanes) + lane/2*8 + 2*thread + lane%2
}

// roundToTF32 rounds floats to 10 bits of fraction as cvt.rna does. mma.sync would truncate them.
func roundToTF32(floats []uint32) {
	const exponent, dropped = 0x7f800000, 1<<13 - 1
	for i, bits := range floats {
		if bits&exponent != exponent {
			floats[i] = (bits + 1<<12) &^ dropped
		}
	}
}
