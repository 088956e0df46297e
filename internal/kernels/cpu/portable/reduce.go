package portable

import (
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/recipe"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// reducer works on one fibre at a time: the elements that differ only along the reduced axes.
type reducer struct {
	*epilogue
	task.Reduce
	axis int // of the lines within a fibre
}

func bindReduce(tile task.Task) Call {
	r := &reducer{epilogue: newEpilogue(tile), Reduce: tile.Op.(task.Reduce)}
	if r.Finds() {
		return bindFind(tile)
	}
	kept, fibre := tile.In[0].Shape, task.Index{1, 1, 1, 1}
	for axis, reduced := range r.Axes {
		if reduced {
			fibre[axis], kept[axis] = kept[axis], 1
		}
		if fibre[axis] > fibre[r.axis] {
			r.axis = axis
		}
	}
	return func(buffers [][]byte, scratch []byte) error {
		lines(task.Whole(kept), task.C, 1, func(at task.Index, _ int) {
			var b task.Box
			for axis := range b {
				b[axis] = task.Span{From: at[axis], To: at[axis] + fibre[axis]}
			}
			r.reduce(b, buffers, scratch)
		})
		return r.done(buffers)
	}
}

// each calls f for each element of a fibre, in order along a single axis.
func (r *reducer) each(b task.Box, buffers [][]byte, scratch []byte, f func(x float64)) {
	in := &r.In[0]
	lines(b, r.axis, lineLength, func(at task.Index, n int) {
		read(spare(scratch, n), in, memory(in, buffers), at, r.axis)
		for _, x := range spare(scratch, n) {
			f(float64(x))
		}
	})
}

// rewrite gives f of each element of a fibre to the post-ops.
func (r *reducer) rewrite(b task.Box, buffers [][]byte, scratch []byte, f func(x float64) float64) {
	in := &r.In[0]
	lines(b, r.axis, lineLength, func(at task.Index, n int) {
		dst := values(scratch, n)
		read(dst, in, memory(in, buffers), at, r.axis)
		for i, x := range dst {
			dst[i] = float32(f(float64(x)))
		}
		r.finish(at, r.axis, n, buffers, scratch)
	})
}

func (r *reducer) reduce(b task.Box, buffers [][]byte, scratch []byte) {
	sum, least, greatest := 0.0, math.Inf(1), math.Inf(-1)
	r.each(b, buffers, scratch, func(x float64) { sum, least, greatest = sum+x, min(least, x), max(greatest, x) })
	give := func(x float64, factor float32) {
		values(scratch, 1)[0] = float32(x)
		scale(values(scratch, 1), factor)
		r.finish(b.First(), task.C, 1, buffers, scratch)
	}
	switch r.Kind {
	case task.Sum:
		give(sum, r.Factor)
	case task.Max:
		give(greatest, r.In[0].Scale)
	case task.Min:
		give(least, r.In[0].Scale)
	case task.Normalize:
		count, squares := float64(b.Shape().Size()), 0.0
		mean := sum / count
		r.each(b, buffers, scratch, func(x float64) { squares += (x - mean) * (x - mean) })
		factor := 1 / math.Sqrt(squares/count+float64(r.Epsilon))
		r.rewrite(b, buffers, scratch, func(x float64) float64 { return (x - mean) * factor })
	case task.Softmax, task.LogSoftmax:
		total := 0.0
		r.each(b, buffers, scratch, func(x float64) { total += math.Exp(x - greatest) })
		shift := math.Log(total)
		r.rewrite(b, buffers, scratch, func(x float64) float64 {
			x = x - greatest - shift
			if r.Kind == task.Softmax {
				return math.Exp(x)
			}
			return x
		})
	default:
		panic("no portable kernel takes the reduction " + r.Kind)
	}
}

// bindFind returns the call that stores the index of each fibre's greatest or least element. It
// reads along whichever axis lies innermost: one fibre at a time, or many side by side.
func bindFind(tile task.Task) Call {
	op, in, out := tile.Op.(task.Reduce), &tile.In[0], &tile.Out
	reduced, along, sign := max(slices.Index(op.Axes[:], true), 0), longest(in), float32(1)
	if op.Kind == task.ArgMin {
		sign = -1
	}
	extent := in.Shape[reduced] / out.Shape[reduced]
	return func(buffers [][]byte, scratch []byte) error {
		src, dst := memory(in, buffers), raw.Slice[int64](memory(out, buffers))
		lines(task.Whole(out.Shape), along, lineLength, func(first task.Index, n int) {
			best, found, at := values(scratch, n), words(line(scratch, int(recipe.Y), n)), first
			for at[reduced] < first[reduced]+extent {
				index := uint32(at[reduced] - first[reduced])
				if along == reduced && extent > 1 {
					x := spare(scratch, min(lineLength, extent-int(index)))
					read(x, in, src, at, along)
					best[0], found[0] = findAlong(x, sign, op.Last, index, best[0], found[0])
					at[reduced] += len(x)
					continue
				}
				read(spare(scratch, n), in, src, at, along)
				for i, x := range spare(scratch, n) {
					if index == 0 || beats(sign*x, best[i], op.Last) {
						best[i], found[i] = sign*x, index
					}
				}
				at[reduced]++
			}
			for _, index := range found {
				dst[position(out, first)] = int64(index)
				first[along]++
			}
		})
		cleanPadding(out, memory(out, buffers))
		return nil
	}
}

// findAlong takes the elements of one fibre from that index on into its best so far.
func findAlong(elements []float32, sign float32, last bool, first uint32, best float32, found uint32) (float32, uint32) {
	for i, x := range elements {
		if first+uint32(i) == 0 || beats(sign*x, best, last) {
			best, found = sign*x, first+uint32(i)
		}
	}
	return best, found
}

// beats reports whether x takes the place of the best so far. NaN is the greatest, and last lets a tie win.
func beats[T numeric](x, best T, last bool) bool {
	return x > best || last && x == best || x != x && (last || best == best)
}
