package codegen

import (
	"slices"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
)

// store takes results in the order of their addresses.
func (e *epilogue) store(r *routine, results []result, temp asm.Vec) {
	out := e.out
	if out.Block > 1 && out.Block < r.Lanes {
		e.scatter(r, results, temp)
		return
	}
	if out.DType.IsByte() && !e.raw {
		e.quantize(r, vectorsOf(results), temp)
	} else if e.stage.Levels.Len() > 0 {
		r.saturate(vectorsOf(results), float32(e.stage.Levels.From), float32(e.stage.Levels.To-1), temp)
		for _, res := range results {
			r.Unary(asm.Round, res.vec, res.vec)
		}
	}
	for _, res := range results {
		present := r.validLanes(out, res.at[axisC])
		if present < r.Lanes && out.Block > 1 {
			r.Blend(res.vec, res.vec, r.stored(out.DType, float64(out.Zero)), r.lanesFrom(present))
		}
	}
	for rest := results; len(rest) > 0; {
		n := e.packable(r, rest)
		lanes := (n-1)*r.Lanes + e.writableLanes(r, rest[n-1].at)
		r.storeLanes(r.at(out, rest[0].at), out.DType, vectorsOf(rest[:n]), lanes, temp)
		rest = rest[n:]
	}
	for _, res := range results {
		e.pad(r, res, temp)
	}
}

// scatter stores floats whose blocks are narrower than a vector.
func (e *epilogue) scatter(r *routine, results []result, temp asm.Vec) {
	block := e.out.Block
	for _, res := range results {
		r.Store(r.at(e.out, res.at), res.vec, 4*block)
		for first := block; first < r.validLanes(e.out, res.at[axisC]); first += block {
			from, at := slices.Repeat([]int{-1}, r.Lanes), res.at
			for i := range block {
				from[i] = first + i
			}
			at[axisC] += first
			r.Pick(temp, res.vec, from)
			r.Store(r.at(e.out, at), temp, 4*block)
		}
	}
}

func (e *epilogue) writableLanes(r *routine, at index) int {
	if e.out.Block > 1 {
		return r.Lanes
	}
	return r.validLanes(e.out, at[axisC])
}

// packable returns how many of the first results can be narrowed and stored as one.
func (e *epilogue) packable(r *routine, results []result) int {
	n := 1
	for e.out.DType.IsByte() && n < min(len(results), 4) && e.writableLanes(r, results[n-1].at) == r.Lanes &&
		e.out.At(results[n].at) == e.out.At(results[n-1].at)+r.Lanes {
		n++
	}
	if n == 3 {
		return 2
	}
	return n
}

// pad fills the vectors that follow a last channel in its block.
func (e *epilogue) pad(r *routine, last result, temp asm.Vec) {
	at := last.at
	if at[axisC]+r.Lanes < e.out.Shape[axisC] {
		return
	}
	for at[axisC] += r.Lanes; at[axisC] < e.out.Padded(); at[axisC] += r.Lanes {
		r.loadVector(last.vec, r.stored(e.out.DType, float64(e.out.Zero)))
		r.storeLanes(r.at(e.out, at), e.out.DType, []asm.Vec{last.vec}, r.Lanes, temp)
	}
}

// quantize rounds to int32 and adds the zero point. Saturation is left to the narrowing.
func (e *epilogue) quantize(r *routine, vectors []asm.Vec, temp asm.Vec) {
	const beyondBytes = 1 << 10
	if !e.stage.fitsInt32 {
		r.saturate(vectors, -beyondBytes, beyondBytes, temp) // conversion gives the least int32 for what is too large
	}
	for _, v := range vectors {
		r.Unary(asm.ToInt, v, v)
	}
	if e.out.Zero != 0 {
		r.loadVector(temp, r.Const(uint32(e.out.Zero)))
		for _, v := range vectors {
			r.Binary(asm.AddInt, v, v, temp)
		}
	}
}

// saturate also makes a NaN the least.
func (r *routine) saturate(vectors []asm.Vec, least, most float32, temp asm.Vec) {
	r.loadVector(temp, r.number(least))
	for _, v := range vectors {
		r.Binary(asm.MaxNumber, v, v, temp)
	}
	r.loadVector(temp, r.number(most))
	for _, v := range vectors {
		r.Binary(asm.Min, v, v, temp)
	}
}
