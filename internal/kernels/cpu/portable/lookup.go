package portable

import (
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// indexer finds the elements of a tensor that the indices of a Lookup or a Scatter point to.
type indexer struct {
	task.Lookup
	// The indices and the other view, which is the result or the updates, have one shape.
	data, indices, other task.View
	// own is the data with no stride along the indexed axis.
	own task.View
	// along is the axis that lines run along.
	along int
}

func newIndexer(l task.Lookup, data, indices, other task.View) *indexer {
	x := &indexer{Lookup: l, data: data, indices: indices, other: other, along: longest(&other)}
	x.own = data
	x.own.Strides[l.Axis] = 0
	return x
}

// indexScratch holds the positions of a line.
const indexScratch = lineLength * 8

// each calls move for each line, with the position of each of its elements in the data, and with that
// of its first in the other view. If one index serves the whole line, it gives only the first's position.
// Along the indexed axis, lines and their elements come in order.
func (x *indexer) each(buffers [][]byte, scratch []byte, move func(positions []int64, otherAt, n int)) (err error) {
	length, shared := lineLength, x.indices.Strides[x.along] == 0
	if shared {
		length = x.other.Shape[x.along]
	}
	indices := memory(&x.indices, buffers)
	lines(task.Whole(x.other.Shape), x.along, length, func(at task.Index, n int) {
		positions := raw.Slice[int64](scratch)[:1]
		if !shared {
			positions = positions[:n]
		}
		switch {
		case err != nil:
			return
		case x.indices.DType == formats.Int32:
			err = locate(x, positions, raw.Slice[int32](indices)[position(&x.indices, at):], position(&x.own, at))
		default:
			err = locate(x, positions, raw.Slice[int64](indices)[position(&x.indices, at):], position(&x.own, at))
		}
		if err == nil {
			move(positions, position(&x.other, at), n)
		}
	})
	return err
}

func locate[I int32 | int64](x *indexer, positions []int64, indices []I, first int) error {
	step, indexStep, stride := x.own.Strides[x.along], x.indices.Strides[x.along], int64(x.data.Strides[x.Axis])
	extents := x.Extents
	if len(extents) == 1 && locateAlong(positions, indices, indexStep, int64(extents[0]), int64(first), int64(step), stride) {
		return nil
	}
	for i := range positions {
		at, flat := i*indexStep, int64(0)
		for j, n := range extents {
			given, extent := int64(indices[at+j]), int64(n)
			index := given + extent&(given>>63)
			if uint64(index) >= uint64(extent) {
				return raw.IndexErrorf("index %d is outside an axis of %d", given, extent)
			}
			flat = flat*extent + index
		}
		positions[i] = int64(first+i*step) + flat*stride
	}
	return nil
}

// locateAlong is locate for one axis, in a loop with no call that keeps all in registers. It returns false at a bad index.
func locateAlong[I int32 | int64](positions []int64, indices []I, indexStep int, extent, at, step, stride int64) bool {
	for i := range positions {
		index := int64(indices[i*indexStep])
		index += extent & (index >> 63)
		if uint64(index) >= uint64(extent) {
			return false
		}
		positions[i], at = at+index*stride, at+step
	}
	return true
}

func moveRun[T raw.Element](dst []T, to int, src []T, from, n int) {
	if to == 1 && from == 1 {
		copy(dst[:n], src)
		return
	}
	for i := range n {
		dst[i*to] = src[i*from]
	}
}

// Lookup prepares a task.Lookup.
func Lookup(t task.Task) Kernel {
	return Kernel{bySize(t.Out.DType, bindLookup[uint8], bindLookup[uint16], bindLookup[uint32], bindLookup[uint64]), indexScratch}
}

func bindLookup[T raw.Element](tile task.Task) Call {
	x := newIndexer(tile.Op.(task.Lookup), tile.In[0], tile.In[1], tile.Out)
	step := x.other.Strides[x.along]
	return func(buffers [][]byte, scratch []byte) error {
		data, out := raw.Slice[T](memory(&x.data, buffers)), raw.Slice[T](memory(&x.other, buffers))
		return x.each(buffers, scratch, func(positions []int64, to, n int) {
			if len(positions) < n {
				moveRun(out[to:], step, data[positions[0]:], x.own.Strides[x.along], n)
				return
			}
			for i, at := range positions {
				out[to+i*step] = data[at]
			}
		})
	}
}

// Scatter prepares a task.Scatter.
func Scatter(t task.Task) Kernel { return Kernel{typed[t.Out.DType].scatter, indexScratch} }

func bindScatter[T numeric](tile task.Task) Call {
	op := tile.Op.(task.Scatter)
	x, reduction := newIndexer(task.Lookup{Axis: op.Axis, Extents: op.Extents}, tile.Out, tile.In[1], tile.In[2]), op.Reduction
	if tile.Out.DType == formats.Bool && reduction == "add" {
		reduction = "max"
	}
	combine := map[string]func(x, y T) T{
		"":    func(_, y T) T { return y },
		"add": func(x, y T) T { return x + y }, "mul": func(x, y T) T { return x * y },
		"min": func(x, y T) T { return min(x, y) }, "max": func(x, y T) T { return max(x, y) },
	}[reduction]
	step, fromStep := x.own.Strides[x.along], x.other.Strides[x.along]
	return func(buffers [][]byte, scratch []byte) error {
		out, updates := raw.Slice[T](memory(&x.data, buffers)), raw.Slice[T](memory(&x.other, buffers))
		copy(out[:tile.Out.Shape.Size()], raw.Slice[T](memory(&tile.In[0], buffers)))
		return x.each(buffers, scratch, func(positions []int64, from, n int) {
			if len(positions) < n && reduction == "" {
				moveRun(out[positions[0]:], step, updates[from:], fromStep, n)
				return
			}
			if reduction == "" {
				for i, at := range positions[:n] {
					out[at] = updates[from+i*fromStep]
				}
				return
			}
			if len(positions) < n && reduction == "add" { // a row of a graph network's messages
				addScaled(out[positions[0]:], step, updates[from:], fromStep, 1, n)
				return
			}
			for i := range n {
				at := int(positions[0]) + i*step
				if i < len(positions) {
					at = int(positions[i])
				}
				out[at] = combine(out[at], updates[from+i*fromStep])
			}
		})
	}
}
