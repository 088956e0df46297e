package codegen

import (
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// ArgMax and ArgMin read a fibre twice, a vector of fibres at a time unless the fibre lies along the lanes:
//
//	for each fibre
//		best = max(elements)                          // but for NaNs
//		found = min(rank of each NaN, and of each element that equals best)   // or max, for the last
//		store(found modulo rankBias)
//
// A rank is an index, less rankBias for a NaN, so that any NaN wins. For the last index it is the numbers
// that take the bias. Ranks are held as floats, which the catalog keeps the indices few enough for.

const rankBias = 1 << 24

// The registers of a search.
const (
	bestVec asm.Vec = iota
	foundVec
	indexVec
	elementVec
	noneVec
	zeroVec
	searchTemp
	isNumberVec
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
			from := lists.Of(r.Lanes, func(i int) int { return part.From + i/2 })
			r.Pick(elementVec, foundVec, from)
			r.Blend(elementVec, elementVec, zeroVec, 0xaaaaaaaa&r.lanesFrom(0))
			r.Store(r.at(d.out, at).Plus(8*part.From), elementVec, 8*part.Len())
		}
	})
}

// search leaves the int32 indices of some fibres in foundVec.
func (d *reduction) search(r *routine, fibres task.Box, axis int) {
	steps, indices := index{1, r.Lanes, 1, 1}, make([]uint32, r.Lanes)
	pick, none, firstNumber, toNaN := asm.Min, float32(math.MaxInt32), float32(0), float32(-rankBias)
	if d.Last {
		pick, none, firstNumber, toNaN = asm.Max, -rankBias, -rankBias, rankBias
	}
	for i := range indices {
		indices[i] = math.Float32bits(firstNumber)
		if axis == axisC {
			indices[i] = math.Float32bits(firstNumber + float32(i))
		}
	}
	// each loads the elements with the greatest as the best, and one zero for both signs. It takes what
	// body makes of them into total, with a neutral number in the lanes beyond the fibre's end.
	each := func(combine asm.Binary, total asm.Vec, neutral float32, body func()) {
		r.nest([]int{axis}, fibres, steps, func(t *iteration, at index, axis, n int) { t.followAlong(d.in, at, axis, n) }, func(piece task.Box) {
			r.load(elementVec, d.in, piece.First(), searchTemp)
			r.subtractZeroPoint(elementVec, d.in)
			r.Binary(map[task.Reduction]asm.Binary{task.ArgMax: asm.Add, task.ArgMin: asm.Sub}[d.Kind], elementVec, zeroVec, elementVec)
			body()
			present := piece[axisC].Len()
			if axis == axisC && present < r.Lanes {
				r.Blend(elementVec, elementVec, r.number(neutral), r.lanesFrom(present))
			}
			r.Binary(combine, total, elementVec, total)
		})
	}
	r.loadVector(bestVec, r.number(float32(math.Inf(-1))))
	each(asm.MaxNumber, bestVec, float32(math.Inf(-1)), func() {})
	if axis == axisC {
		r.acrossLanes(asm.Max, bestVec, searchTemp)
	}
	r.loadVector(noneVec, r.number(none))
	r.loadVector(indexVec, r.Const(indices...))
	r.Unary(asm.Move, foundVec, noneVec)
	each(pick, foundVec, none, func() {
		// Only a NaN's magnitude has more bits than an infinity's.
		r.Binary(asm.And, isNumberVec, elementVec, r.Const(math.MaxInt32))
		r.Binary(asm.SubInt, isNumberVec, isNumberVec, r.Const(math.Float32bits(float32(math.Inf(1)))+1))
		// A word or its negative has the sign bit set, unless it is zero.
		r.Binary(asm.Xor, elementVec, elementVec, bestVec)
		r.Binary(asm.SubInt, searchTemp, zeroVec, elementVec)
		r.Binary(asm.Or, elementVec, elementVec, searchTemp)
		r.Select(elementVec, elementVec, noneVec, indexVec)
		r.Binary(asm.Add, searchTemp, indexVec, r.number(toNaN))
		r.Select(elementVec, isNumberVec, elementVec, searchTemp)
		r.Binary(asm.Add, indexVec, indexVec, r.number(float32(steps[axis])))
	})
	if axis == axisC {
		r.acrossLanes(pick, foundVec, searchTemp)
	}
	r.Unary(asm.ToInt, foundVec, foundVec)
	r.Binary(asm.And, foundVec, foundVec, r.Const(rankBias-1))
}
