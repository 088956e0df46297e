package portable

import (
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// ExactReduce prepares a task.ExactReduce.
func ExactReduce(t task.Task) Kernel { return Kernel{Bind: typed[t.In[0].DType].reduce} }

// bindExactReduce reduces elements of type T in the wider W.
func bindExactReduce[T numeric, W wide](tile task.Task) Call {
	op, in, out := tile.Op.(task.ExactReduce), &tile.In[0], &tile.Out
	fibre, axis := task.Index{1, 1, 1, 1}, task.W
	for i, reduced := range op.Axes {
		if reduced && in.Shape[i] > 1 {
			fibre[i], axis = in.Shape[i], i
		}
	}
	return func(buffers [][]byte, _ []byte) error {
		src, dst := raw.Slice[T](memory(in, buffers)), memory(out, buffers)
		lines(task.Whole(out.Shape), task.W, 1, func(result task.Index, _ int) {
			x := src[position(in, result):]
			total, best := W(x[0]), 0
			switch op.Kind {
			case task.Sum, task.Mean:
				total = 0
			case task.Product:
				total = 1
			}
			lines(task.Whole(fibre), axis, fibre[axis], func(at task.Index, n int) {
				total, best = reduceRun(op, total, x[position(in, at):], in.Strides[axis], n)
			})
			switch op.Kind {
			case task.Mean:
				total /= W(fibre.Size())
			case task.ArgMax, task.ArgMin:
				total = W(best)
			}
			if out.DType.IsFloat() || out.DType.Size() == 1 { // a sum of bytes saturates
				raw.Set(out.DType, dst, position(out, result), float64(total))
			} else {
				raw.SetInteger(out.DType, dst, position(out, result), int64(total))
			}
		})
		return nil
	}
}

// reduceRun takes n elements into a total. If that is an extreme, it also returns where it lay.
func reduceRun[T numeric, W wide](op task.ExactReduce, total W, x []T, step, n int) (_ W, best int) {
	switch op.Kind {
	case task.Sum, task.Mean:
		for i := range n {
			total += W(x[i*step])
		}
	case task.Product:
		for i := range n {
			total *= W(x[i*step])
		}
	default:
		greatest := op.Kind == task.Max || op.Kind == task.ArgMax
		for i := range n {
			v := W(x[i*step])
			if greatest && beats(v, total, op.Last) || !greatest && (v < total || beats(v, total, op.Last) && (v == total || v != v)) {
				total, best = v, i
			}
		}
	}
	return total, best
}

// ExactMatMul prepares a task.ExactMatMul.
func ExactMatMul(t task.Task) Kernel { return Kernel{Bind: typed[t.Out.DType].matMul} }

func bindExactMatMul[T numeric](tile task.Task) Call {
	a, b, out := &tile.In[0], &tile.In[1], &tile.Out
	return func(buffers [][]byte, _ []byte) error {
		left, right, dst := raw.Slice[T](memory(a, buffers)), raw.Slice[T](memory(b, buffers)), raw.Slice[T](memory(out, buffers))
		lines(task.Whole(out.Shape), task.C, out.Shape[task.C], func(at task.Index, n int) {
			sums, step := dst[position(out, at):], out.Strides[task.C]
			x, y := left[position(a, task.Index{at[task.N], 0, at[task.H], at[task.W]}):], right[position(b, task.Index{at[task.N], 0, at[task.H], 0}):]
			for i := range n {
				sums[i*step] = 0
			}
			for k := range a.Shape[task.C] {
				addScaled(sums, step, y[k*b.Strides[task.W]:], b.Strides[task.C], x[k*a.Strides[task.C]], n)
			}
		})
		return nil
	}
}

func addScaled[T numeric](sums []T, step int, row []T, rowStep int, factor T, n int) {
	if step == 1 && rowStep == 1 {
		sums = sums[:n]
		for i, v := range row[:n] {
			sums[i] += factor * v
		}
		return
	}
	for i := range n {
		sums[i*step] += factor * row[i*rowStep]
	}
}
