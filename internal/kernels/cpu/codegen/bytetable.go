package codegen

import (
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/portable"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// A Table looks bytes up in registers, a whole vector of them at a time:
//
//	for each row, and run of adjacent bytes   // a whole tile, if nothing breaks it up
//		for each few vectors of the run
//			store(out, table[load(in)])

func init() { register(newByteTable, "table") }

func newByteTable(b *Builder, s *stage) func(task.Task) {
	op, tabulated := s.Op.(task.Table)
	entries := op.Entries
	if !tabulated {
		entries = portable.Tabulate(s.Task)
	}
	return func(tile task.Task) {
		images(catalog.Runs(tile), func(t task.Task) {
			f := b.openFrame(&t)
			f.varyAll(&t, t.Out.Shape, index{1, 4 * s.Lanes, 1, 1})
			in, out := f.bind(t.In[0]), f.bind(t.Out)
			b.call(s, f, func(r *routine) { r.lookUp(entries, in, out) })
		})
	}
}

func (r *routine) lookUp(entries *[256]byte, in, out *cursor) {
	n := min((r.Vecs-3)/3, 6)
	spare := vecs(n, r.Vecs-n)
	r.nest([]int{axisH, axisW, axisC}, task.Whole(out.Shape), index{1, n * r.vectorBytes(), 1, 1}, func(it *iteration, at index, _, _ int) {
		it.follow(in, at)
		it.follow(out, at)
	}, func(piece task.Box) {
		parts := piece[axisC].Chunks(r.vectorBytes())
		at := func(part span) index { return piece.With(axisC, part).First() }
		for i, part := range parts {
			r.Load(asm.Vec(i), r.at(in, at(part)), part.Len())
		}
		r.Lookup(vecs(0, len(parts)), entries, spare)
		for i, part := range parts {
			r.Store(r.at(out, at(part)), asm.Vec(i), part.Len())
		}
	})
}
