package codegen

import (
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

func convolution(k catalog.Kernel, t task.Task, op task.Conv) (launches []Launch) {
	switch k.Family {
	case catalog.Depthwise:
		return []Launch{depthwise(k, t, op)}
	case catalog.Direct:
		return []Launch{direct(k, t, op)}
	}
	f := newFilter(op, &t.In[0], task.RoundUp(t.Out.Padded(), k.Across(t.Out.Padded())*k.Channels))
	if !op.Window[0].Transposed {
		return []Launch{product(k, t, op.Window, f)}
	}
	// Each phase of a transposed convolution is an ordinary one, which meets no inserted zero.
	for row := range min(op.Window[0].Stride, t.Out.Shape[task.H]) {
		for column := range min(op.Window[1].Stride, t.Out.Shape[task.W]) {
			var w task.Window
			w[0], f.rows = op.Window[0].Phase(row)
			w[1], f.columns = op.Window[1].Phase(column)
			phase := t.Change(1, func(v *task.View) {
				keepPhase(v, task.H, row, op.Window[0].Stride)
				keepPhase(v, task.W, column, op.Window[1].Stride)
			})
			launches = append(launches, product(k, phase, w, f))
		}
	}
	return launches
}

func keepPhase(v *task.View, axis, phase, period int) {
	v.Offset += v.Along(axis, phase) * v.DType.Size()
	v.Shape[axis], v.Strides[axis] = task.CeilDiv(v.Shape[axis]-phase, period), v.Strides[axis]*period
}

// stageCells is the depth that conv.cl takes through shared memory at a time.
const stageCells = 16

func product(k catalog.Kernel, t task.Task, w task.Window, f filter) Launch {
	x, y := &t.In[0], &t.Out
	cell, cellType := 1, f.dtype()
	if f.quantized() {
		cell, cellType = 4, formats.Int32
	}
	// A run is read at once. A long one may end in padding, but not in much.
	tapCells, run := task.CeilDiv(f.Inputs, cell), 4
	for task.RoundUp(tapCells, run) > tapCells+tapCells/8 {
		run /= 2
	}
	tapCells = task.RoundUp(tapCells, run)
	stages := task.CeilDiv(w.Taps()*tapCells, stageCells)

	var b builder
	across := k.Across(y.Padded())
	pixels := walkOver(y, task.Whole(y.Shape).With(task.C, task.Span{To: 1}), unit)
	channelTiles := f.channels / (across * k.Channels)
	b.Groups = task.CeilDiv(pixels.count(), catalog.Threads/across*k.Columns) * channelTiles
	b.macro("PIXEL(i)", pixels.String())
	b.constant("PIXELS", pixels.count())
	b.flag("PIXELS_FIRST", catalog.Innermost(y) != task.C || y.Block > 1 && y.Block <= k.Channels)
	b.constant("ACROSS", across)
	b.constant("CHANNEL_TILES", channelTiles)
	b.constant("COLUMNS", k.Columns)
	b.constant("RUN", run)
	b.constant("TAP_RUNS", tapCells/run)
	b.constant("TAPS", w.Taps())
	b.constant("STAGES", stages)

	w[0].Kernel, w[1].Kernel = max(w[0].Kernel, 1), max(w[1].Kernel, 1) // a phase may have no taps
	b.window(w, 1, 1)
	b.input("x", *x, access{task.C, run * cell, slid(task.Whole(y.Shape), w).With(task.C, astray)})

	weights := task.Dense(cellType, task.Index{1, f.channels, 1, stages * stageCells}, formats.NHWC)
	weights.Data = f.packed(weights.Shape.Size()*cell, func(output, input, tap int) int {
		return ((tap*tapCells+input/cell)*f.channels+output)*cell + input%cell
	})
	b.input("weights", weights, access{task.C, 4, stored(&weights).With(task.W, astray)})
	written := access{task.C, k.Channels, stored(y).With(task.C, task.Span{To: f.channels})}
	b.sums(t, &f, f.cellBias(stages*stageCells*cell), written, k.Channels)
	return b.finish("conv")
}

func direct(k catalog.Kernel, t task.Task, op task.Conv) Launch {
	var b builder
	w := walkOver(&t.Out, stored(&t.Out), lanesAlong(task.C, k.Channels))
	b.teams(w, k.Slices, false)
	b.window(op.Window, 1, 1)

	x, channels, inputs, outputs := t.In[0], w.reach[task.C].To, op.Inputs/op.Groups, op.Outputs/op.Groups
	b.constant("GROUP_INPUTS", inputs)
	b.constant("GROUP_OUTPUTS", outputs)
	x.Scale = 0
	b.input("x", x, access{task.C, 1, slid(w.reach, op.Window).With(task.C, task.Span{To: task.CeilDiv(channels, outputs) * inputs})})

	f := newFilter(op, &x, channels)
	weights := task.Dense(f.dtype(), task.Index{1, channels, 1, op.Taps() * inputs}, formats.NHWC)
	weights.Data = f.packed(weights.Shape.Size(), func(output, input, tap int) int { return (tap*inputs+input)*channels + output })
	b.input("weights", weights, access{task.C, k.Channels, stored(&weights)})
	b.sums(t, &f, f.bias(), access{task.C, k.Channels, w.reach}, k.Channels)
	return b.finish("direct")
}
