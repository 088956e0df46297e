package codegen

import (
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// implicitGEMM emits a convolution as a GEMM of pixels by depth, times depth by channels:
//
//	for each work-group's tile of pixels by channels:
//		for each stage of 16 words of depth (taps, then input channels):
//			gather the stage's inputs and weights into shared memory
//			in each thread: acc[MR][NR] += input[MR][k] * weight[k][NR]
//		epilogue(acc)
func implicitGEMM(k catalog.Kernel, t task.Task) []Launch { return fusedImplicitGEMM(k, t, nil) }

func fusedImplicitGEMM(k catalog.Kernel, t task.Task, producer *task.Task) []Launch {
	return eachPhase(t, task.RoundUp(t.Out.Padded(), k.ChannelThreads(t.Out.Padded())*k.Channels),
		func(phase task.Task, w task.Window, f filter) Launch {
			return implicitGEMMPhase(k, phase, w, f, producer)
		})
}

// eachPhase returns one launch for an ordinary convolution, whose filter it pads to so many channels.
// A transposed one takes a launch for each phase: an ordinary convolution that meets no inserted zero.
func eachPhase(t task.Task, channels int, emit func(task.Task, task.Window, filter) Launch) (launches []Launch) {
	op := t.Op.(task.Conv)
	f := newFilter(op, &t.In[0], channels)
	if !op.Window[0].Transposed {
		return []Launch{emit(t, op.Window, f)}
	}
	for row := range min(op.Window[0].Stride, t.Out.Shape[task.H]) {
		for column := range min(op.Window[1].Stride, t.Out.Shape[task.W]) {
			var w task.Window
			w[0], f.rows = op.Window[0].Phase(row)
			w[1], f.columns = op.Window[1].Phase(column)
			phase := t.Change(1, func(v *task.View) {
				keepPhase(v, task.H, row, op.Window[0].Stride)
				keepPhase(v, task.W, column, op.Window[1].Stride)
			})
			launches = append(launches, emit(phase, w, f))
		}
	}
	return launches
}

func keepPhase(v *task.View, axis, phase, period int) {
	v.Offset += v.Along(axis, phase) * v.DType.Size()
	v.Shape[axis], v.Strides[axis] = task.CeilDiv(v.Shape[axis]-phase, period), v.Strides[axis]*period
}

// stageWords is the depth that conv.cl takes through shared memory at a time.
const stageWords = 16

func implicitGEMMPhase(k catalog.Kernel, t task.Task, w task.Window, f filter, producer *task.Task) Launch {
	x, y := &t.In[0], &t.Out
	perWord, wordType := 1, f.dtype()
	if f.quantized() {
		perWord, wordType = 4, formats.Int32
	}
	// A run is read at once. A long one may end in padding, but not in much.
	tapWords, run := task.CeilDiv(f.Inputs, perWord), 4
	if producer != nil && f.quantized() {
		run = 2 // each element takes registers of its own
	}
	for task.RoundUp(tapWords, run) > tapWords+tapWords/8 {
		run /= 2
	}
	tapWords = task.RoundUp(tapWords, run)
	stages := task.CeilDiv(w.Taps()*tapWords, stageWords)

	var b builder
	b.producer(producer, run*perWord, stages*stageWords*perWord)
	across := k.ChannelThreads(y.Padded())
	pixels := mapThreads(y, task.Whole(y.Shape).With(task.C, task.Span{To: 1}), unit)
	channelTiles := f.channels / (across * k.Channels)
	b.Groups = task.CeilDiv(pixels.count(), catalog.Threads/across*k.Columns) * channelTiles
	b.macro("PIXEL(i)", pixels.String())
	b.constant("PIXELS", pixels.count())
	b.flag("PIXELS_FIRST", catalog.Innermost(y) != task.C || y.Block > 1 && y.Block <= k.Channels)
	b.constant("CHANNEL_THREADS", across)
	b.constant("CHANNEL_TILES", channelTiles)
	b.constant("COLUMNS", k.Columns)
	b.constant("RUN", run)
	b.constant("TAP_RUNS", tapWords/run)
	b.constant("TAPS", w.Taps())
	b.constant("STAGES", stages)

	w[0].Kernel, w[1].Kernel = max(w[0].Kernel, 1), max(w[1].Kernel, 1) // a phase may have no taps
	b.window(w, 1, 1)
	b.input("x", *x, access{task.C, run * perWord, inputReach(task.Whole(y.Shape), w).With(task.C, needsBoundsCheck)})

	weights := task.Dense(wordType, task.Index{1, f.channels, 1, stages * stageWords}, formats.NHWC)
	weights.Data = f.packed(weights.Shape.Size()*perWord, func(output, input, tap int) int {
		return ((tap*tapWords+input/perWord)*f.channels+output)*perWord + input%perWord
	})
	b.input("weights", weights, access{task.C, 4, stored(&weights).With(task.W, needsBoundsCheck)})
	written := access{task.C, k.Channels, stored(y).With(task.C, task.Span{To: f.channels})}
	b.accumulators(t, &f, f.packedBias(stages*stageWords*perWord, f.signedZero()), written, k.Channels)
	return b.finish("conv")
}

// direct emits any convolution, with its depth split among Slices threads:
//
//	for each pixel and vector of output channels, and each slice:
//		for k = slice; k < taps * group's inputs; k += Slices:
//			acc[:] += input[k] * weight[k][:]
//		sum acc over the slices, in shared memory
//		epilogue(acc)
func direct(k catalog.Kernel, t task.Task) []Launch {
	var b builder
	op := t.Op.(task.Conv)
	w := mapThreads(&t.Out, stored(&t.Out), lanesAlong(task.C, k.Channels))
	b.splitK(w, k.Slices, false)
	b.window(op.Window, 1, 1)

	x, channels, inputs, outputs := t.In[0], w.reach[task.C].To, op.Inputs/op.Groups, op.Outputs/op.Groups
	b.constant("GROUP_INPUTS", inputs)
	b.constant("GROUP_OUTPUTS", outputs)
	x.Scale = 0
	b.input("x", x, access{task.C, 1, inputReach(w.reach, op.Window).With(task.C, task.Span{To: task.CeilDiv(channels, outputs) * inputs})})

	f := newFilter(op, &x, channels)
	weights := task.Dense(f.dtype(), task.Index{1, channels, 1, op.Taps() * inputs}, formats.NHWC)
	weights.Data = f.packed(weights.Shape.Size(), func(output, input, tap int) int { return (tap*inputs+input)*channels + output })
	b.input("weights", weights, access{task.C, k.Channels, stored(&weights)})
	b.accumulators(t, &f, f.bias(), access{task.C, k.Channels, w.reach}, k.Channels)
	return []Launch{b.finish("direct")}
}
