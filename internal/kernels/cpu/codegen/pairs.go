package codegen

import (
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Pairing makes one row of words from two rows of a matrix, for a bfloat16 dot product along its columns:
//
//	for each vector of columns
//		for each two rows a and b   // b is zero beyond the last
//			store(upperHalf(a) | upperHalf(b) << 16)
//
// It may work in place, since it writes no row that it has yet to read.

// callPairs appends the call that pairs rows whose numbers are exact in bfloat16.
func (b *Builder) callPairs(s *stage, from, to task.View) {
	f := b.newFrame()
	in, out := f.bind(from), f.bind(to)
	b.call(s, f, func(r *routine) {
		values := vecs(1, r.tileVectors())
		r.each(task.CeilDiv(in.Shape[axisC], r.Lanes), func(i int, t *iteration) {
			t.followAlong(in, index{axisC: i * r.Lanes}, axisC, r.Lanes)
			t.follow(out, index{axisC: i * r.Lanes})
		}, func(i int) { r.pairRows(in, out, i*r.Lanes, values, 0, func([]asm.Vec) {}) })
	})
}

// pairRows pairs one vector of columns, after f has changed each few rows. values must be even in number.
func (r *routine) pairRows(in, out *cursor, channel int, values []asm.Vec, temp asm.Vec, f func(values []asm.Vec)) {
	groups := span{To: in.Shape[axisW]}.Chunks(len(values))
	r.each(len(groups), func(i int, t *iteration) {
		t.note(groups[i].Len())
		t.follow(in, index{axisC: channel, axisW: groups[i].From})
		t.follow(out, index{axisC: channel, axisW: groups[i].From / 2})
	}, func(i int) {
		first, rows := groups[i].From, values[:groups[i].Len()]
		for j, v := range rows {
			r.load(v, in, index{axisC: channel, axisW: first + j}, temp)
		}
		f(rows)
		for j := 0; j < len(rows); j += 2 {
			r.Shift(rows[j], rows[j], -16)
			if j+1 < len(rows) {
				r.Binary(asm.And, rows[j+1], rows[j+1], r.Const(0xffff0000))
				r.Binary(asm.Or, rows[j], rows[j], rows[j+1])
			}
			r.Store(r.at(out, index{axisC: channel, axisW: (first + j) / 2}), rows[j], r.vectorBytes())
		}
	})
}

// roundUpperHalves makes the upper half of each finite float its nearest bfloat16, with ties away from zero.
func (r *routine) roundUpperHalves(values []asm.Vec) {
	for _, v := range values {
		r.Binary(asm.AddInt, v, v, r.Const(0x8000))
	}
}
