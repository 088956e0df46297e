package codegen

import (
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// ArgMax and ArgMin read a fibre twice, a vector of fibres at a time unless the fibre lies along the lanes:
//
//	for each fibre
//		best = max(elements)                          // but for NaNs
//		found = min(index of each element that equals best)   // or max, for the last
//		store(0 if the first element is a NaN, else found)
//
// Indices are held as floats, which the catalogue keeps them few enough for.

// The registers of a search.
const (
	bestVec asm.Vec = iota
	foundVec
	indexVec
	elementVec
	noneVec
	zeroVec
	searchTemp
)

func (d *reduction) find(r *routine) {
	whole, axis := task.Whole(d.in.Shape), slices.Index(d.Axes[:], true)
	kept := whole
	if axis >= 0 {
		kept[axis].To = 1
	}
	r.Zero(zeroVec)
	r.nest([]int{axisH, axisW, axisC}, kept, index{1, r.Lanes, 1, 1}, d.describe, func(fibres task.Box) {
		at, n := fibres.First(), fibres[axisC].Len()
		if axis < 0 { // the fibres have one element
			r.Zero(foundVec)
		} else {
			d.search(r, fibres.With(axis, whole[axis]), axis)
		}
		// An int64 is an index and then a zero.
		for _, part := range (span{To: n}).Chunks(r.Lanes / 2) {
			from := make([]int, r.Lanes)
			for i := range from {
				from[i] = part.From + i/2
			}
			r.Pick(elementVec, foundVec, from)
			r.Blend(elementVec, elementVec, zeroVec, 0xaaaaaaaa&r.lanesFrom(0))
			r.Store(r.at(d.out, at).Plus(8*part.From), elementVec, 8*part.Len())
		}
	})
}

// search leaves the int32 indices of some fibres in foundVec.
func (d *reduction) search(r *routine, fibres task.Box, axis int) {
	steps, indices := index{1, r.Lanes, 1, 1}, make([]uint32, r.Lanes)
	for i := 0; axis == axisC && i < r.Lanes; i++ {
		indices[i] = math.Float32bits(float32(i))
	}
	pick, none := asm.Min, float32(math.MaxInt32)
	if d.Last {
		pick, none = asm.Max, 0
	}
	// each loads the elements with the greatest as the best, and one zero for both signs.
	each := func(body func()) {
		r.nest([]int{axis}, fibres, steps, func(t *iteration, at index, axis, n int) { t.followAlong(d.in, at, axis, n) }, func(piece task.Box) {
			r.load(elementVec, d.in, piece.First(), searchTemp)
			r.subtractZeroPoint(elementVec, d.in)
			r.Binary(map[task.Reduction]asm.Binary{task.ArgMax: asm.Add, task.ArgMin: asm.Sub}[d.Kind], elementVec, zeroVec, elementVec)
			if present := piece[axisC].Len(); axis == axisC && present < r.Lanes {
				r.Blend(elementVec, elementVec, r.number(float32(math.NaN())), r.lanesFrom(present))
			}
			body()
		})
	}
	r.loadVector(bestVec, r.number(float32(math.Inf(-1))))
	each(func() { r.Binary(asm.MaxNumber, bestVec, elementVec, bestVec) })
	if axis == axisC {
		r.acrossLanes(asm.Max, bestVec, searchTemp)
	}
	r.loadVector(noneVec, r.number(none))
	r.loadVector(indexVec, r.Const(indices...))
	r.Unary(asm.Move, foundVec, noneVec)
	each(func() {
		// A word or its negative has the sign bit set, unless it is zero.
		r.Binary(asm.Xor, elementVec, elementVec, bestVec)
		r.Binary(asm.SubInt, searchTemp, zeroVec, elementVec)
		r.Binary(asm.Or, elementVec, elementVec, searchTemp)
		r.Select(elementVec, elementVec, noneVec, indexVec)
		r.Binary(pick, foundVec, foundVec, elementVec)
		r.Binary(asm.Add, indexVec, indexVec, r.number(float32(steps[axis])))
	})
	if axis == axisC {
		r.acrossLanes(pick, foundVec, searchTemp)
	}
	r.Unary(asm.ToInt, foundVec, foundVec)
	if d.in.DType.IsFloat() { // only a NaN's magnitude has more bits than an infinity's
		r.load(elementVec, d.in, fibres.First(), searchTemp)
		r.Binary(asm.And, elementVec, elementVec, r.Const(math.MaxInt32))
		r.loadVector(searchTemp, r.number(float32(math.Inf(1))))
		r.Binary(asm.SubInt, elementVec, searchTemp, elementVec)
		r.Select(foundVec, elementVec, zeroVec, foundVec)
	}
}
