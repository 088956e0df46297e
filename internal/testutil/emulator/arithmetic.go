package emulator

import "math"

func multiplyAdd(out *vector, in *sources) {
	for i := range in.lanes {
		product, addend := float64(in.x.float(i))*float64(in.y.float(i)), float64(in.old.float(i))
		sum := product + addend
		// The product is exact. Rounding the sum again can go wrong only from a tie.
		if math.Float64bits(sum)&(1<<28-1) == 0 {
			sum = breakTie(sum, product, addend)
		}
		out.setLane(i, math.Float32bits(float32(sum)))
	}
}

func horner(out *vector, in *sources) {
	swapped := *in
	swapped.old, swapped.y = in.y, in.old
	multiplyAdd(out, &swapped)
}

// breakTie moves the rounded sum of x and y one step towards the exact one (Knuth's TwoSum).
func breakTie(sum, x, y float64) float64 {
	part := sum - x
	lost := (x - (sum - part)) + (y - part)
	if lost < 0 || lost > 0 {
		return math.Nextafter(sum, math.Copysign(math.Inf(1), lost))
	}
	return sum
}

// round heeds some bits of the immediate: the direction, and above it the fraction bits to keep.
func round(heeded int) computation {
	directions := [...]func(float64) float64{math.RoundToEven, math.Floor, math.Ceil, math.Trunc}
	return byLane(func(in *sources, i int) uint32 {
		const useDefault = 4
		imm := in.imm & heeded
		direction, scale := directions[choose(in.imm&useDefault != 0, 0, imm&3)], float64(int(1)<<(imm>>4))
		return math.Float32bits(float32(direction(float64(in.y.float(i))*scale) / scale))
	})
}

func toInt(_, y uint32) uint32 {
	const indefinite = 0x80000000
	f := math.RoundToEven(float64(math.Float32frombits(y)))
	if math.MinInt32 <= f && f <= math.MaxInt32 {
		return uint32(int32(f))
	}
	return indefinite
}

func dotPairs(in *sources, i int) uint32 {
	return uint32(int32(in.x.half(2*i))*int32(in.y.half(2*i)) + int32(in.x.half(2*i+1))*int32(in.y.half(2*i+1)))
}

func dotQuads(in *sources, i int) (sum uint32) {
	for j := 4 * i; j < 4*i+4; j++ {
		sum += uint32(in.x[j]) * uint32(int8(in.y[j]))
	}
	return sum
}

func widenToHalves[T int8 | uint8](out *vector, in *sources) {
	for i := range 2 * in.lanes {
		out.setHalf(i, int16(T(in.y[i])))
	}
}

// packed returns where element i of a pack comes from, if a block of a source has n elements.
// Each block of the result takes that block of x and then that block of y.
func packed(in *sources, i, n int) (*vector, int) {
	return choose(i/n%2 == 0, in.x, in.y), i/(2*n)*n + i%n
}

func packLanes(out *vector, in *sources) {
	for i := range 2 * in.lanes {
		v, j := packed(in, i, blockLanes)
		out.setHalf(i, int16(min(max(int32(v.lane(j)), math.MinInt16), math.MaxInt16)))
	}
}

func packHalves(low, high int16) computation {
	return func(out *vector, in *sources) {
		for i := range 4 * in.lanes {
			v, j := packed(in, i, 2*blockLanes)
			out[i] = byte(min(max(v.half(j), low), high))
		}
	}
}

func subtractBytes(out *vector, in *sources) {
	for i := range 4 * in.lanes {
		out[i] = byte(min(max(int(int8(in.x[i]))-int(int8(in.y[i])), math.MinInt8), math.MaxInt8))
	}
}
