package portable

import (
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Interpolate prepares a task.Interpolate.
func Interpolate(t task.Task) Kernel {
	if t.Out.DType == formats.Float64 {
		return interpolate[float64](t)
	}
	return interpolate[float32](t)
}

func interpolate[T float](t task.Task) Kernel {
	firsts, weights := make([]int, t.Out.Shape[task.H]), make([][]T, t.Out.Shape[task.H])
	for i := range firsts {
		first, exact := t.Op.(task.Interpolate).Weights(i)
		firsts[i], weights[i] = first, lists.Map(exact, func(w float64) T { return T(w) })
	}
	return Kernel{Bind: func(tile task.Task) Call {
		in, out := &tile.In[0], &tile.Out
		width, from, to := out.Shape[task.W], in.Strides[task.H], out.Strides[task.H]
		planes := task.Whole(task.Index{out.Shape[task.N], out.Shape[task.C], 1, 1})
		return func(buffers [][]byte, _ []byte) error {
			lines(planes, task.W, 1, func(at task.Index, _ int) {
				src, dst := raw.Slice[T](memory(in, buffers))[position(in, at):], raw.Slice[T](memory(out, buffers))[position(out, at):]
				for i, first := range firsts {
					blendRows(dst[i*to:][:width], src[first*from:], from, weights[i])
				}
			})
			return nil
		}
	}}
}

// blendRows sets dst to the weighted sum of rows that lie a step apart. It keeps four sums in registers.
func blendRows[T float](dst, rows []T, step int, weights []T) {
	x := 0
	for ; x+4 <= len(dst); x += 4 {
		var a, b, c, d T
		for j, weight := range weights {
			row := (*[4]T)(rows[j*step+x:])
			a, b, c, d = a+weight*row[0], b+weight*row[1], c+weight*row[2], d+weight*row[3]
		}
		*(*[4]T)(dst[x:]) = [4]T{a, b, c, d}
	}
	for ; x < len(dst); x++ {
		var sum T
		for j, weight := range weights {
			sum += weight * rows[j*step+x]
		}
		dst[x] = sum
	}
}
