package emulator

import (
	"github.com/x448/float16"
)

// toFloat16 knows only the immediate 0, which rounds to nearest.
func toFloat16(out *vector, in *sources) {
	for i := range in.lanes {
		out.setHalf(i, int16(float16.Fromfloat32(in.y.float(i))))
	}
}

// flushed takes a subnormal float for zero, as the bfloat16 instructions do.
func flushed(bits uint32) uint32 { return choose(bits&0x7F800000 == 0, bits&0x80000000, bits) }

func toBFloat16(out *vector, in *sources) {
	for i := range in.lanes {
		bits := flushed(in.y.lane(i))
		const quiet = 0x400000
		out.setHalf(i, int16(choose(bits&0x7FFFFFFF > 0x7F800000, bits|quiet, bits+0x7FFF+bits>>16&1)>>16))
	}
}

// dotBFloat16 is two multiply-adds, the odd halves first.
func dotBFloat16(out *vector, in *sources) {
	*out = *in.old
	for _, part := range []int{1, 0} {
		var sum, x, y vector
		for i := range in.lanes {
			sum.setLane(i, flushed(out.lane(i)))
			x.setLane(i, flushed(uint32(in.x.half(2*i+part))<<16))
			y.setLane(i, flushed(uint32(in.y.half(2*i+part))<<16))
		}
		*out = vector{}
		multiplyAdd(out, &sources{old: &sum, x: &x, y: &y, lanes: in.lanes})
	}
	for i := range in.lanes {
		out.setLane(i, flushed(out.lane(i)))
	}
}
