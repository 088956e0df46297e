package codegen

import (
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Packing turns bytes into the words that a dot product reads, by channel or by pixel:
//
//	for each run of adjacent channels, row and pixel
//		store(widen(load(bytes)) or load(bytes) ^ flip)
//
//	for each group of KR planes, row and vector of pixels
//		store(plane[0] | plane[1] << bits | ...)

const topBits = 0x80808080

func init() { register(newPack, "pack") }

func newPack(b *Builder, s *stage) func(task.Task) {
	op, source := s.Op.(task.Pack), &s.In[0]
	planar := source.Block == 1 && source.Strides[axisC] != 1 && source.Adjacent(axisW)
	return func(tile task.Task) {
		images(tile, func(t task.Task) {
			// One column of a plane merges into a row whose pixels are not adjacent.
			if merged, ok := t.Merged(axisH, axisW); ok && (!planar || merged.All(0, func(v *task.View) bool { return v.Adjacent(axisW) })) {
				t = merged
			}
			f := b.newFrame()
			in, out := f.bind(t.In[0]), f.bind(t.Out)
			b.call(s, f, func(r *routine) {
				if planar {
					r.packPlanes(op, in, out)
				} else {
					r.packRuns(op, in, out)
				}
			})
		})
	}
}

// packEach emits body for each piece of the input, with the index of its first word.
func (r *routine) packEach(op task.Pack, in, out *cursor, steps index, body func(from task.Box, to index)) {
	word := func(at index) index {
		at[axisC] /= op.Channels
		return at
	}
	r.nest([]int{axisC, axisH, axisW}, task.Whole(in.Shape), steps, func(t *iteration, at index, _, _ int) {
		t.follow(in, at)
		t.follow(out, word(at))
	}, func(piece task.Box) { body(piece, word(piece.First())) })
}

// packRuns serves channels that lie side by side.
func (r *routine) packRuns(op task.Pack, in, out *cursor) {
	run := in.Shape[axisC]
	if in.Block > 1 {
		run = in.Block
	}
	steps := index{1, run, 1, 1}
	if in.Strides[axisW] == run && out.Strides[axisW]*op.Channels == run {
		run, steps[axisW] = run*in.Shape[axisW], in.Shape[axisW]
	}
	widening := asm.Uint8To16
	if in.DType == formats.Int8 {
		widening = asm.Int8To16
	}
	whole := r.Lanes * op.Channels
	r.packEach(op, in, out, steps, func(from task.Box, to index) {
		source, target := in.At(from.First()), out.At(to)
		tiles := span{To: run}.Chunks(4 * whole)
		r.each(len(tiles), func(i int, t *iteration) {
			t.note(tiles[i].Len())
			t.point(in.reg, source+tiles[i].From)
			t.point(out.reg, target+tiles[i].From/op.Channels*4)
		}, func(i int) {
			for _, part := range tiles[i].Chunks(whole) {
				var bytes asm.Operand = r.mem(in.reg, source+part.From)
				if op.Channels == 4 || part.Len() < whole {
					r.Load(0, bytes.(asm.Mem), part.Len())
					bytes = asm.Vec(0)
				}
				if op.Channels == 2 {
					r.Widen(widening, 0, bytes)
				} else if op.Flip {
					r.Binary(asm.Xor, 0, 0, r.Const(topBits))
				}
				r.Store(r.mem(out.reg, target+part.From/op.Channels*4), 0, task.CeilDiv(part.Len(), op.Channels)*4)
			}
		})
	})
}

// packPlanes serves pixels that lie side by side, one in each lane.
func (r *routine) packPlanes(op task.Pack, in, out *cursor) {
	const word, part = asm.Vec(0), asm.Vec(1)
	signed, bits := op.Channels == 2 && in.DType == formats.Int8, 32/op.Channels
	r.packEach(op, in, out, index{1, op.Channels, 1, r.Lanes}, func(piece task.Box, to index) {
		n := piece[axisW].Len()
		for i := range piece[axisC].Len() {
			from := piece.First()
			from[axisC] += i
			v := []asm.Vec{word, part}[min(i, 1)]
			if signed {
				r.loadLanes(v, formats.Int8, r.at(in, from), n)
				r.Binary(asm.And, v, v, r.Const(0xffff))
			} else {
				r.loadLanes(v, formats.Uint8, r.at(in, from), n)
			}
			if i > 0 {
				r.Shift(part, part, i*bits)
				r.Binary(asm.Or, word, word, part)
			}
		}
		if op.Flip {
			r.Binary(asm.Xor, word, word, r.Const(topBits))
		}
		r.Store(r.at(out, to), word, 4*n)
	})
}
