package portable

import (
	"math"

	"github.com/layoutopt/layoutopt/internal/kernels"
	"github.com/layoutopt/layoutopt/internal/raw"
)

// slide reads, tap by tap, what a window brings to len(taps) outputs along a row from at on.
// It hands f the elements inside the input, which belong to outputs first, first+step and so on.
func slide[T number](taps []T, in *kernels.View, data []byte, w *kernels.Window, at kernels.Index, f func(tap int, inputs []T, first, step int)) {
	rows, step, stride := w[0].Within(at[kernels.H], kernels.Span{To: in.Shape[kernels.H]}), w[1].Period(), w[1].Stride/w[1].Period()
	row := kernels.Span{To: in.Shape[kernels.W]}
	left, right := w[1].Within(at[kernels.W], row), w[1].Within(at[kernels.W]+len(taps)-1, row)
	for ky := rows.From; ky < rows.To; ky++ {
		y, real := w[0].Tap(at[kernels.H], ky)
		for kx := min(left.From, right.From); real && kx < max(left.To, right.To); kx++ {
			for phase := range min(step, len(taps)) {
				x, real := w[1].Tap(at[kernels.W]+phase, kx)
				inside := kernels.Span{From: kernels.CeilDiv(-x, stride), To: kernels.CeilDiv(in.Shape[kernels.W]-x, stride)}
				if inside = inside.Within(kernels.CeilDiv(len(taps)-phase, step)); real && inside.Len() > 0 {
					first := position(in, kernels.Index{at[kernels.N], at[kernels.C], y, x + inside.From*stride})
					readStrided(taps[:inside.Len()], in, data, first, stride*in.Strides[kernels.W])
					f(ky*w[1].Kernel+kx, taps[:inside.Len()], phase+inside.From*step, step)
				}
			}
		}
	}
}

func (f filter[T]) bindDepthwise(cut kernels.Task) Call {
	e, op := newEpilogue(cut), cut.Op.(kernels.Conv)
	return e.byLines(kernels.W, func(dst []float32, at kernels.Index, buffers [][]byte, scratch []byte) {
		channel := e.Origin[kernels.C] + at[kernels.C]
		if !op.Channelwise() {
			at[kernels.C] = channel / (op.Outputs / op.Groups)
		}
		sums, weights := raw.Slice[T](raw.Bytes(dst)), f.weights[channel*op.Taps():]
		clear(sums)
		slide(raw.Slice[T](raw.Bytes(spare(scratch, len(dst)))), &e.In[0], memory(&e.In[0], buffers), &op.Window, at, func(tap int, inputs []T, first, step int) {
			weight := weights[tap]
			for i, v := range inputs {
				sums[first+i*step] += weight * v
			}
		})
		for i, sum := range sums {
			dst[i] = f.value(sum, channel)
		}
	})
}

func bindPool(cut kernels.Task) Call {
	e, op := newEpilogue(cut), cut.Op.(kernels.Pool)
	in := &e.In[0]
	return e.byLines(kernels.W, func(dst []float32, at kernels.Index, buffers [][]byte, scratch []byte) {
		clear(dst)
		for i := 0; op.Max && i < len(dst); i++ {
			dst[i] = float32(math.Inf(-1))
		}
		slide(spare(scratch, len(dst)), in, memory(in, buffers), &op.Window, at, func(_ int, inputs []float32, first, _ int) {
			if part := dst[first:][:len(inputs)]; op.Max {
				zip(part, part, inputs, func(a, b float32) float32 { return max(a, b) })
			} else {
				zip(part, part, inputs, func(a, b float32) float32 { return a + b })
			}
		})
		for i := range dst {
			dst[i] *= op.Factor(in, at[kernels.H], at[kernels.W]+i)
		}
	})
}
