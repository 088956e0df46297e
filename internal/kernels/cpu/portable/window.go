package portable

import (
	"math"

	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// slide reads, tap by tap, what a window brings to len(taps) outputs along a row from at on.
// It hands f the elements inside the input, which belong to outputs first, first+step and so on.
func slide[T number](taps []T, in *task.View, data []byte, w *task.Window, at task.Index, f func(tap int, inputs []T, first, step int)) {
	rows, step, stride := w[0].Within(at[task.H], task.Span{To: in.Shape[task.H]}), w[1].Period(), w[1].Stride/w[1].Period()
	row := task.Span{To: in.Shape[task.W]}
	left, right := w[1].Within(at[task.W], row), w[1].Within(at[task.W]+len(taps)-1, row)
	for ky := rows.From; ky < rows.To; ky++ {
		y, real := w[0].Tap(at[task.H], ky)
		for kx := min(left.From, right.From); real && kx < max(left.To, right.To); kx++ {
			for phase := range min(step, len(taps)) {
				x, real := w[1].Tap(at[task.W]+phase, kx)
				inside := task.Span{From: task.CeilDiv(-x, stride), To: task.CeilDiv(in.Shape[task.W]-x, stride)}
				inside = inside.Within(task.CeilDiv(len(taps)-phase, step))
				if real && inside.Len() > 0 {
					first := position(in, task.Index{at[task.N], at[task.C], y, x + inside.From*stride})
					readStrided(taps[:inside.Len()], in, data, first, stride*in.Strides[task.W])
					f(ky*w[1].Kernel+kx, taps[:inside.Len()], phase+inside.From*step, step)
				}
			}
		}
	}
}

func (f filter[T]) bindDepthwise(tile task.Task) Call {
	e, op := newEpilogue(tile), tile.Op.(task.Conv)
	return e.byLines(task.W, func(dst []float32, at task.Index, buffers [][]byte, scratch []byte) {
		channel := e.Origin[task.C] + at[task.C]
		if !op.Channelwise() {
			at[task.C] = channel / (op.Outputs / op.Groups)
		}
		sums := raw.Slice[T](raw.Bytes(dst))
		clear(sums)
		for plane := range op.Depth.Planes(at[task.N], e.In[0].Shape[task.N]) {
			weights := f.weights[channel*op.Taps()+plane.Tap*op.Window.Taps():]
			at[task.N] = plane.Input
			slide(raw.Slice[T](raw.Bytes(spare(scratch, len(dst)))), &e.In[0], memory(&e.In[0], buffers), &op.Window, at, func(tap int, inputs []T, first, step int) {
				weight := weights[tap]
				for i, v := range inputs {
					sums[first+i*step] += weight * v
				}
			})
		}
		for i, sum := range sums {
			dst[i] = f.value(sum, channel)
		}
	})
}

func bindPool(tile task.Task) Call {
	e, op := newEpilogue(tile), tile.Op.(task.Pool)
	in := &e.In[0]
	return e.byLines(task.W, func(dst []float32, at task.Index, buffers [][]byte, scratch []byte) {
		clear(dst)
		for i := 0; op.Max && i < len(dst); i++ {
			dst[i] = float32(math.Inf(-1))
		}
		for plane := range op.Depth.Planes(at[task.N], in.Shape[task.N]) {
			from := at
			from[task.N] = plane.Input
			slide(spare(scratch, len(dst)), in, memory(in, buffers), &op.Window, from, func(_ int, inputs []float32, first, _ int) {
				part := dst[first:][:len(inputs)]
				if op.Max {
					zip(part, part, inputs, func(a, b float32) float32 { return max(a, b) })
				} else {
					zip(part, part, inputs, func(a, b float32) float32 { return a + b })
				}
			})
		}
		for i := range dst {
			dst[i] *= op.Factor(in, at)
			at[task.W]++
		}
	})
}
