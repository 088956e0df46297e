package codegen

import (
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// elementwise emits a Map or a Table:
//
//	for each thread's vector along the output's innermost axis:
//		store(post-ops(table[load(x)]))
func elementwise(k catalog.Kernel, t task.Task) []Launch {
	var b builder
	t = t.Compact()
	axis := catalog.Innermost(&t.Out)
	lanes := catalog.AccessWidth(&t.Out, axis, k.Channels)
	b.input("x", t.In[0], access{axis, lanes, b.gridOverOutput(&t, lanesAlong(axis, lanes), axis)})
	table, looksUp := t.Op.(task.Table)
	if looksUp {
		b.table("table", formats.Uint8, table.Entries[:], 1)
	} else {
		b.zeros("table", formats.Uint8, 1)
	}
	b.flag("TABLE", looksUp)
	b.flag("RAW", looksUp || t.Raw())
	return []Launch{b.finish("map")}
}

// The offsets that copy.cl gives a meaning.
const (
	filled  = -1
	foreign = -2
)

// gather emits a Copy, as one launch for each input over the part of the output that it gives:
//
//	for each thread's vector along the output's innermost axis:
//		position = the sum over the axes of offsets[axis][index]
//		store(post-ops(x[position], or the fill))
func gather(k catalog.Kernel, t task.Task) (launches []Launch) {
	op := t.Op.(task.Copy)
	whole := stored(&t.Out)
	owners, spans := make([]int, whole[op.Joined].To), make([]task.Span, op.Inputs)
	for i := range owners {
		owner := op.Source(min(i, t.Out.Shape[op.Joined]-1)) // padding lanes go with the last channel
		if spans[owner].Len() == 0 {
			spans[owner].From = i
		}
		owners[i], spans[owner].To = owner, i+1
	}
	axis := catalog.Innermost(&t.Out)
	lanes := catalog.AccessWidth(&t.Out, axis, k.Channels)
	if op.Inputs > 1 && op.Joined == axis {
		lanes = 1
	}
	for input, span := range spans {
		if span.Len() == 0 {
			continue
		}
		if op.Joined == task.C {
			span = task.Span{From: span.From - span.From%t.Out.Block, To: task.RoundUp(span.To, t.Out.Block)}
		}
		w := mapThreads(&t.Out, whole.With(op.Joined, span), lanesAlong(axis, lanes))
		var offsets [4][]int32
		for a, reach := range w.reach {
			for i := reach.From; i < reach.To; i++ {
				offset := filled
				if a == op.Joined && owners[i] != input {
					offset = foreign
				} else if i < t.Out.Shape[a] {
					offset = op.Offset(input, a, i)
				}
				offsets[a] = append(offsets[a], int32(offset))
			}
		}
		launches = append(launches, gatherFrom(t.In[input], &t, w, offsets, access{axis, lanes, w.reach}, op.Fill))
	}
	return launches
}

func gatherFrom(x task.View, t *task.Task, w threadMap, offsets [4][]int32, a access, fill float64) Launch {
	var b builder
	b.grid(w, 1)
	b.epilogue(t, a)
	b.flag("RAW", t.Raw())

	x = flat(x, x.Span()/x.DType.Size())
	run := catalog.AccessWidth(&x, task.C, a.lanes)
	for !inRuns(offsets, a.axis, run) {
		run /= 2
	}
	b.filled("x", x, access{task.C, run, stored(&x).With(task.C, task.Span{From: filled})}, fill)

	var starts task.Index
	var all []int32
	for axis := range offsets {
		starts[axis], all = len(all)-w.reach[axis].From, append(all, offsets[axis]...)
	}
	b.index("starts", starts)
	b.table("offsets", formats.Int32, raw.Bytes(all), 1)
	return b.finish("copy")
}

// inRuns reports whether each run of indices along one axis reads an aligned run, or none at all.
func inRuns(offsets [4][]int32, along, run int) bool {
	for axis := range offsets {
		length := 1
		if axis == along {
			length = run
		}
		for piece := range slices.Chunk(offsets[axis], length) {
			first := piece[0]
			for i, offset := range piece {
				if first < 0 && offset != first || first >= 0 && (int(first)%run != 0 || offset != first+int32(i)) {
					return false
				}
			}
		}
	}
	return true
}

// A relayout's tile holds at most so many elements, and so many bytes of a tensor.
const tileElements, tileBytes = 4096, 8192

// relayout emits a copy between layouts, coalesced on both sides:
//
//	for each work-group's tile:
//		for each vector, in the order of x: load it, and scatter its elements into shared memory
//		for each vector, in the order of y: gather its elements, and store it
func relayout(k catalog.Kernel, t task.Task) []Launch {
	t, _ = t.Merged(task.H, task.W)
	t, _ = t.Merged(task.N, task.W)
	x, y := &t.In[0], &t.Out
	// pack elements along y's innermost axis move as one, and take so many vectors of x.
	pack, vectors, file := 1, 1, "relayout"
	if k.Variant == catalog.Words {
		pack, file = wordBytes/y.DType.Size(), "relayout_words"
	}
	packed := lanesAlong(catalog.Innermost(y), pack)
	tile := relayoutTile(x, y, packed, min(tileElements*pack, tileBytes/y.DType.Size()))

	var b builder
	tiles := mapThreads(y, stored(y), tile)
	b.grid(tiles, catalog.Threads)
	b.constant("TILE", tile.Size())
	side := func(name string, v *task.View) access {
		axis, share := catalog.Innermost(v), packed
		share[axis] = max(catalog.AccessWidth(v, axis, min(k.Channels, tile[axis])), packed[axis])
		w := mapThreads(v, task.Whole(tile), share)
		b.macro(name+"(i)", w.String())
		b.constant(name+"S", w.count())
		return access{axis, share[axis], tiles.reach}
	}
	b.input("x", *x, side("READ", x))
	written := side("WRITE", y)
	b.output("y", *y, written)
	if catalog.Innermost(x) != written.axis {
		vectors = pack
	}
	b.constant("PACK", pack)
	b.macro("VECTORS", fmt.Sprint(vectors))

	var strides task.Index
	stride := 1
	for _, axis := range append([]int{written.axis}, byStride(y)...) {
		if strides[axis] == 0 {
			strides[axis], stride = stride, stride*tile[axis]
		}
	}
	b.index("tile_strides", strides)
	return []Launch{b.finish(file)}
}

// relayoutTile doubles a tile up to a size, each time along whichever view has the shorter runs in it.
func relayoutTile(x, y *task.View, tile task.Index, size int) task.Index {
	for tile.Size() < size {
		shortest, grown := size, -1
		for _, v := range []*task.View{y, x} {
			run, axis := runIn(v, stored(y).Shape(), tile)
			if axis >= 0 && run < shortest {
				shortest, grown = run, axis
			}
		}
		if grown < 0 {
			break
		}
		tile[grown] *= 2
	}
	return tile
}

// runIn returns how many elements of a tile follow one another in v, and the axis along which
// the run ends, or -1 if the tile covers the shape.
func runIn(v *task.View, shape, tile task.Index) (run, axis int) {
	together := min(v.Block, shape[task.C])
	if tile[task.C] < together {
		return tile[task.C], task.C
	}
	run = together
	for _, axis := range byStride(v) {
		covered := min(tile[axis], shape[axis])
		if axis == task.C {
			covered /= together
		}
		run *= covered
		if tile[axis] < shape[axis] {
			return run, axis
		}
	}
	return run, -1
}
