package codegen

import (
	"slices"

	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
)

// A register tile of a grouped convolution may span several groups. A weight of zero would not keep
// a NaN or an infinity out of the others, so each word goes only to the lanes that own it:
//
//	for each word
//		for each vector that has lanes of the word's group
//			acc[p][vector] += broadcast(x[p]) * w[vector], under the mask of those lanes

// keepsGroupsApart is false for integers, where a weight of zero is enough.
func (g *gemm) keepsGroupsApart() bool { return g.groupOutputs > 0 && !g.stage.SumsIntegers() }

// mixesGroups reports whether a tile reads a word that is not wholly of the group of all its channels.
func (g *gemm) mixesGroups(t *tilePosition) bool {
	if !g.keepsGroupsApart() {
		return false
	}
	words := t.panel.words
	return t.firstOutput%g.groupOutputs+t.channels.Len() > g.groupOutputs || words.Len()*g.stage.KR != g.groupInputs
}

// owners returns the lanes of one of a tile's vectors that read each channel of a word. Lanes
// beyond the last output go with it, so that a last vector needs no mask for them.
func (g *gemm) owners(t *microkernel, word, vector int) (lanes [2]uint32) {
	width, last := g.stage.Lanes, t.firstOutput+t.channels.Len()-1
	for part := range lanes {
		group := ((t.panel.words.From+word)*g.stage.KR + part%g.stage.KR) / g.groupInputs
		for lane := range width {
			if min(t.firstOutput+vector*width+lane, last)/g.groupOutputs == group {
				lanes[part] |= 1 << lane
			}
		}
	}
	return lanes
}

func (g *gemm) noteOwners(it *iteration, t *microkernel, words span) {
	for word := words.From; word < words.To; word++ {
		for v := range t.acc[0] {
			lanes := g.owners(t, word, v)
			it.note(int(lanes[0]), int(lanes[1]))
		}
	}
}

// accumulateOwners adds the products of one word to the lanes that own it.
func (g *gemm) accumulateOwners(r *routine, t *microkernel, word int, pixels []int, input, weight func(int) asm.Mem) {
	var whole []int
	x, all := t.spare[0], r.lanesFrom(0)
	for v := range t.acc[0] {
		lanes := g.owners(t, word, v)
		switch lanes {
		case [2]uint32{}:
		case [2]uint32{all, all}:
			whole = append(whole, v)
		default:
			r.loadVector(t.spare[1], weight(v))
			g.accumulateLanes(r, t, v, lanes, pixels, input)
		}
	}
	for vectors := range slices.Chunk(whole, len(t.spare)-1) {
		weights := t.spare[1:]
		for i, v := range vectors {
			r.loadVector(weights[i], weight(v))
		}
		for _, p := range pixels {
			if r.Splats && len(vectors) == 1 && g.stage.KR == 1 {
				g.multiply(r, t, p, vectors[0], weights[0], asm.Splat(input(p)), x)
				continue
			}
			r.Broadcast(x, input(p))
			for i, v := range vectors {
				g.multiply(r, t, p, v, x, weights[i], x)
			}
		}
	}
}

// accumulateLanes adds to some lanes of a vector, whose weights are in the second spare register.
func (g *gemm) accumulateLanes(r *routine, t *microkernel, vector int, lanes [2]uint32, pixels []int, input func(int) asm.Mem) {
	x, w := t.spare[0], t.spare[1]
	if r.Masks && g.stage.KR == 1 {
		r.Masked(lanes[0], func() {
			for _, p := range pixels {
				r.MulAdd(t.acc[p][vector], w, asm.Splat(input(p)))
			}
		})
		return
	}
	bits := lists.Of(r.Lanes, func(i int) uint32 { return lanes[0]>>i&1*0xffff | lanes[1]>>i&1*0xffff0000 })
	var mask asm.Operand = r.Const(bits...)
	if len(t.spare) > 2 {
		r.loadVector(t.spare[2], r.Const(bits...))
		mask = t.spare[2]
	}
	for _, p := range pixels {
		r.Broadcast(x, input(p))
		r.Binary(asm.And, x, x, mask)
		g.multiply(r, t, p, vector, x, w, x)
	}
}
