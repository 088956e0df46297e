package cpu

import (
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels"
	"github.com/layoutopt/layoutopt/internal/kernels/vasm"
)

const topBits = 0x80808080

func newPack(b *Builder, s *stage) func(kernels.Task) {
	op := s.Op.(kernels.Pack)
	return func(cut kernels.Task) {
		images(cut, func(t kernels.Task) {
			t, _ = t.Merged(axisH, axisW)
			var f frame
			in, out := f.bind(t.In[0]), f.bind(t.Out)
			b.call(s, &f, func(r *routine) {
				if in.Block > 1 || in.Strides[axisC] == 1 || !in.Adjacent(axisW) {
					r.packRuns(op, in, out)
				} else {
					r.packPlanes(op, in, out)
				}
			})
		})
	}
}

// nest emits loops over the axes of a shape, in steps of so many indices of in and of out.
func (r *routine) nest(counts index, in, out *cursor, inSteps, outSteps index, body func(from, to index)) {
	var walk func(axis int, from, to index)
	walk = func(axis int, from, to index) {
		if axis > axisW {
			body(from, to)
			return
		}
		moved := func(i int) (index, index) {
			from[axis], to[axis] = i*inSteps[axis], i*outSteps[axis]
			return from, to
		}
		r.each(counts[axis], func(i int, t *turn) {
			from, to := moved(i)
			t.note(min(in.Shape[axis]-from[axis], inSteps[axis]))
			t.follow(in, from)
			t.follow(out, to)
		}, func(i int) {
			from, to := moved(i)
			walk(axis+1, from, to)
		})
	}
	walk(axisC, index{}, index{})
}

// packRuns serves channels that lie side by side.
func (r *routine) packRuns(op kernels.Pack, in, out *cursor) {
	run, counts := in.Shape[axisC], in.Shape
	if in.Block > 1 {
		run = in.Block
	}
	counts[axisC] = in.Padded() / run
	inSteps, outSteps := index{1, run, 1, 1}, index{1, run / op.Channels, 1, 1}
	if in.Strides[axisW] == run && out.Strides[axisW]*op.Channels == run {
		run, counts[axisW] = run*counts[axisW], 1
	}
	widening := vasm.Uint8To16
	if in.DType == formats.Int8 {
		widening = vasm.Int8To16
	}
	whole := r.Lanes * op.Channels
	r.nest(counts, in, out, inSteps, outSteps, func(from, to index) {
		source, target := in.At(from), out.At(to)
		tiles := span{To: run}.Chunks(4 * whole)
		r.each(len(tiles), func(i int, t *turn) {
			t.note(tiles[i].Len())
			t.point(in.reg, source+tiles[i].From)
			t.point(out.reg, target+tiles[i].From/op.Channels*4)
		}, func(i int) {
			for _, part := range tiles[i].Chunks(whole) {
				var bytes vasm.Operand = r.mem(in.reg, source+part.From)
				if op.Channels == 4 || part.Len() < whole {
					r.Load(0, bytes.(vasm.Mem), part.Len())
					bytes = vasm.Vec(0)
				}
				if op.Channels == 2 {
					r.Widen(widening, 0, bytes)
				} else if op.Flip {
					r.Binary(vasm.Xor, 0, 0, r.Const(topBits))
				}
				r.Store(r.mem(out.reg, target+part.From/op.Channels*4), 0, kernels.CeilDiv(part.Len(), op.Channels)*4)
			}
		})
	})
}

// packPlanes serves pixels that lie side by side, one in each lane.
func (r *routine) packPlanes(op kernels.Pack, in, out *cursor) {
	const word, part = vasm.Vec(0), vasm.Vec(1)
	counts := out.Shape
	counts[axisW] = kernels.CeilDiv(counts[axisW], r.Lanes)
	signed, bits := op.Channels == 2 && in.DType == formats.Int8, 32/op.Channels
	r.nest(counts, in, out, index{1, op.Channels, 1, r.Lanes}, index{1, 1, 1, r.Lanes}, func(from, to index) {
		n := min(in.Shape[axisW]-from[axisW], r.Lanes)
		for i := 0; i < op.Channels && from[axisC] < in.Shape[axisC]; i, from[axisC] = i+1, from[axisC]+1 {
			v := []vasm.Vec{word, part}[min(i, 1)]
			if signed {
				r.loadLanes(v, formats.Int8, r.at(in, from), n)
				r.Binary(vasm.And, v, v, r.Const(0xffff))
			} else {
				r.loadLanes(v, formats.Uint8, r.at(in, from), n)
			}
			if i > 0 {
				r.Shift(part, part, i*bits)
				r.Binary(vasm.Or, word, word, part)
			}
		}
		if op.Flip {
			r.Binary(vasm.Xor, word, word, r.Const(topBits))
		}
		r.Store(r.at(out, to), word, 4*n)
	})
}
