package portable

import (
	"fmt"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// indexer finds the elements of a tensor that the indices of a Lookup or a Scatter point to.
type indexer struct {
	task.Lookup
	// The indices and the other view, which is the result or the updates, have one shape.
	data, indices, other task.View
	// along is the axis that lines run along.
	along int
}

func newIndexer(l task.Lookup, data, indices, other task.View) *indexer {
	x := &indexer{Lookup: l, data: data, indices: indices, other: other, along: task.W}
	for x.along > 0 && other.Shape[x.along] == 1 { // the last axis keeps updates in row-major order
		x.along--
	}
	return x
}

// each calls move, in row-major order, with runs of n elements that lie evenly in both the data and
// the other view. Positions and steps count elements.
func (x *indexer) each(buffers [][]byte, move func(at, step, otherAt, otherStep, n int)) error {
	if x.indices.DType == formats.Int32 {
		return eachIndexed(x, raw.Slice[int32](memory(&x.indices, buffers)), move)
	}
	return eachIndexed(x, raw.Slice[int64](memory(&x.indices, buffers)), move)
}

func eachIndexed[I int32 | int64](x *indexer, indices []I, move func(at, step, otherAt, otherStep, n int)) error {
	shape, own := x.other.Shape, x.data.Strides
	own[x.Axis] = 0
	length, run := shape[x.along], 1
	if shape[x.along] = 1; x.indices.Strides[x.along] == 0 { // one index serves the whole line
		run = length
	}
	step, indexStep, otherStep := own[x.along], x.indices.Strides[x.along], x.other.Strides[x.along]
	for line := range shape.Size() {
		var at task.Index
		for axis, rest := task.W, line; axis >= 0; axis-- {
			at[axis], rest = rest%shape[axis], rest/shape[axis]
		}
		first, firstIndex, firstOther := at[0]*own[0]+at[1]*own[1]+at[2]*own[2]+at[3]*own[3], position(&x.indices, at), position(&x.other, at)
		for i := 0; i < length; i += run {
			row := 0
			for j, extent := range x.Extents {
				index := int64(indices[firstIndex+i*indexStep+j])
				if index < -int64(extent) || index >= int64(extent) {
					return fmt.Errorf("index %d is outside an axis of %d", index, extent)
				}
				if index < 0 {
					index += int64(extent)
				}
				row = row*extent + int(index)
			}
			move(first+i*step+row*x.data.Strides[x.Axis], step, firstOther+i*otherStep, otherStep, run)
		}
	}
	return nil
}

func moveRun[T raw.Element](dst []T, to int, src []T, from, n int) {
	if to == 1 && from == 1 && n > 1 {
		copy(dst[:n], src)
		return
	}
	for i := range n {
		dst[i*to] = src[i*from]
	}
}

// Lookup prepares a task.Lookup.
func Lookup(t task.Task) Kernel {
	return Kernel{Bind: bySize(t.Out.DType, bindLookup[uint8], bindLookup[uint16], bindLookup[uint32], bindLookup[uint64])}
}

func bindLookup[T raw.Element](tile task.Task) Call {
	x := newIndexer(tile.Op.(task.Lookup), tile.In[0], tile.In[1], tile.Out)
	return func(buffers [][]byte, _ []byte) error {
		data, out := raw.Slice[T](memory(&x.data, buffers)), raw.Slice[T](memory(&x.other, buffers))
		return x.each(buffers, func(at, step, to, toStep, n int) { moveRun(out[to:], toStep, data[at:], step, n) })
	}
}

// Scatter prepares a task.Scatter.
func Scatter(t task.Task) Kernel {
	d := t.Out.DType
	if d == formats.Float16 { // which takes no reduction
		return Kernel{Bind: bindScatter[uint16]}
	}
	return Kernel{Bind: byType(d, bindScatter[int8], bindScatter[uint8], bindScatter[int32], bindScatter[int64], bindScatter[float32])}
}

func bindScatter[T numeric | uint16](tile task.Task) Call {
	op := tile.Op.(task.Scatter)
	x, reduction := newIndexer(task.Lookup{Axis: op.Axis, Extents: op.Extents}, tile.Out, tile.In[1], tile.In[2]), op.Reduction
	if tile.Out.DType == formats.Bool && reduction == "add" {
		reduction = "max"
	}
	combine := map[string]func(x, y T) T{
		"add": func(x, y T) T { return x + y }, "mul": func(x, y T) T { return x * y },
		"min": func(x, y T) T { return min(x, y) }, "max": func(x, y T) T { return max(x, y) },
	}[reduction]
	return func(buffers [][]byte, _ []byte) error {
		out, updates := raw.Slice[T](memory(&x.data, buffers)), raw.Slice[T](memory(&x.other, buffers))
		copy(out[:tile.Out.Shape.Size()], raw.Slice[T](memory(&tile.In[0], buffers)))
		return x.each(buffers, func(at, step, from, fromStep, n int) {
			if combine == nil {
				moveRun(out[at:], step, updates[from:], fromStep, n)
				return
			}
			for i := range n {
				out[at+i*step] = combine(out[at+i*step], updates[from+i*fromStep])
			}
		})
	}
}
