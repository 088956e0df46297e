package codegen

import (
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/portable"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// A Map works on its compact form, whose innermost axis is called C:
//
//	for each row, run of pixels, and run of vectors   // channels outermost, if they are blocked
//		v[:] = decode(load(in))
//		epilogue(v)
//
// A relayout whose two sides differ in their innermost axis is a transposition (transpose.go), and
// one of long contiguous runs is Go's copy.

func init() { register(newMap, "map", "relayout") }

func newMap(b *Builder, s *stage) func(task.Task) {
	return func(tile task.Task) {
		if move, ok := portable.Move(tile); ok {
			b.callGo(move, 0)
			return
		}
		b.eachCompact(s, compactForm{catalog.MapVectorizes, portable.Map}, tile, func(t task.Task) {
			f, units := b.openFrame(&t), index{1, s.Lanes, 1, 1}
			axes, transposes := catalog.Transposition(&t)
			transposes = transposes && !t.All(0, func(v *task.View) bool { return v.Vectors(s.Lanes) })
			if transposes {
				units = index{1, 1, 1, 1}
				units[axes[0]], units[axes[1]] = s.Lanes, s.Lanes
			}
			f.varyAll(&t, t.Out.Shape, units)
			in, e := f.bind(t.In[0]), f.epilogue(s, &t)
			if transposes {
				b.call(s, f, func(r *routine) { r.transpose(in, e.out, axes[0], axes[1]) })
			} else {
				b.call(s, f, func(r *routine) { r.elementwise(in, e) })
			}
		})
	}
}

func (r *routine) elementwise(in *cursor, e *epilogue) {
	n := r.tileVectors()
	spare := vecs(n, r.Vecs-n)
	r.newLoopNest(task.Whole(e.out.Shape), e.out, n, func(t *iteration, at index, axis, n int) {
		t.followAlong(in, at, axis, n)
		e.describeAlong(t, at, axis, n)
	}).run(r, func(tile []index) {
		results := make([]result, len(tile))
		for i, at := range tile {
			results[i] = result{asm.Vec(i), at}
			r.load(asm.Vec(i), in, at, spare[0])
			if !e.raw {
				r.decode(asm.Vec(i), in)
			}
		}
		e.finish(r, results, spare)
	})
}
