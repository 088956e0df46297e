package scanline

import (
	"math"
	"unsafe"

	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/vision/internal/pixels"
)

// Arguments keep the registers of their numbers. These two are left over.
const cursor, counter asm.Reg = asm.Regs - 2, asm.Regs - 1

// The arguments of accumulate: the band, three planes, and three sums for each of two results.
const bandArg, planesArg, sumsArg = 0, 1, 4

func at(reg asm.Reg, offset int) asm.Mem { return asm.Mem{Base: reg, Disp: offset} }

// repeat loads the arguments in steps, and emits a loop that moves each on by its step.
func repeat(a asm.Assembler, vectors int, steps map[asm.Reg]int, body func()) {
	for reg := range cursor {
		if _, ok := steps[reg]; ok {
			a.Arg(reg, int(reg))
		}
	}
	a.Loop(counter, vectors, func() {
		body()
		for reg := range cursor {
			if steps[reg] != 0 {
				a.Address(reg, at(reg, steps[reg]))
			}
		}
	})
}

// accumulate emits:
//
//	for each vector of pixels
//		accumulators = load(sums)
//		for each row
//			colour = decode(row)
//			for each result: accumulators[result] += weights[result][row] * colour
//		store(sums, accumulators)
func accumulate(a asm.Assembler, vectors int, e pixels.Encoding, m pixels.Matrix, rows, results int) {
	const offsets, weights = int(unsafe.Offsetof(pixels.Band{}.Offsets)), int(unsafe.Offsetof(pixels.Band{}.Weights))
	d := decoder{a, a.Traits().Lanes, m}
	steps := map[asm.Reg]int{bandArg: 0, planesArg: d.lanes * e.Bytes()}
	if e.Planar() {
		step := d.lanes >> e.ChromaShift() * e.ChromaStep()
		steps[planesArg+1], steps[planesArg+2] = step, step
	}
	eachSum := func(do func(accumulator asm.Vec, sum asm.Reg)) {
		for result := range results {
			for c := range e.Channels() {
				do(firstFree+asm.Vec(3*result+c), asm.Reg(sumsArg+3*result+c))
			}
		}
	}
	eachSum(func(_ asm.Vec, sum asm.Reg) { steps[sum] = 4 * d.lanes })
	repeat(a, vectors, steps, func() {
		eachSum(func(accumulator asm.Vec, sum asm.Reg) { a.Load(accumulator, at(sum, 0), 4*d.lanes) })
		for row := range rows {
			d.decode(e, func(plane int) asm.Mem {
				a.Indirect(cursor, asm.Reg(planesArg+plane), at(bandArg, offsets+4*(min(plane, 1)*pixels.MaxRows+row)))
				return at(cursor, 0)
			})
			for result := range results {
				a.Broadcast(temps[0], at(bandArg, weights+4*(result*pixels.MaxRows+row)))
				for c := range e.Channels() {
					a.MulAdd(firstFree+asm.Vec(3*result+c), colour[c], temps[0])
				}
			}
		}
		eachSum(func(accumulator asm.Vec, sum asm.Reg) { a.Store(at(sum, 0), accumulator, 4*d.lanes) })
	})
}

// blend emits:
//
//	for each vector of pixels
//		sums += weights * decode(pixels)
func blend(a asm.Assembler, vectors int, e pixels.Encoding, m pixels.Matrix) {
	const words, weights asm.Reg = 3, 4 // after the three sums
	d := decoder{a, a.Traits().Lanes, m}
	size := 4 * d.lanes
	repeat(a, vectors, map[asm.Reg]int{0: size, 1: size, 2: size, words: size, weights: size}, func() {
		d.decode(e, func(int) asm.Mem { return at(words, 0) })
		a.Load(temps[0], at(weights, 0), size)
		for c, level := range colour {
			a.Load(firstFree, at(asm.Reg(c), 0), size)
			a.MulAdd(firstFree, level, temps[0])
			a.Store(at(asm.Reg(c), 0), firstFree, size)
		}
	})
}

// convolve emits:
//
//	for each vector of results
//		for each lane, and each vector of its taps
//			accumulators[lane] += weights * load(src + starts[lane])
//		store(dst, sum(transpose(accumulators))*gain + offset)
func convolve(a asm.Assembler, vectors, taps int) {
	const dst, src, starts, weights, filters, innerCounter asm.Reg = 0, 1, 2, 3, 4, 5
	const gainAt, offsetAt = int(unsafe.Offsetof(pixels.Filters{}.Gain)), int(unsafe.Offsetof(pixels.Filters{}.Offset))
	const unroll = 32 // taps
	lanes := a.Traits().Lanes
	size, temp := 4*lanes, asm.Vec(lanes)
	steps := map[asm.Reg]int{dst: size, src: 0, starts: size, weights: 0, filters: 0}
	if taps <= unroll {
		steps[weights] = size * taps
	}
	repeat(a, vectors, steps, func() {
		accumulators := make([]asm.Vec, lanes)
		for lane := range accumulators {
			sum := asm.Vec(lane)
			accumulators[lane] = sum
			add := func(from, to, weightsAt int) {
				for offset := from; offset < to; offset += size {
					a.Load(temp, at(cursor, offset), size)
					a.MulAdd(sum, temp, at(weights, weightsAt+offset))
				}
			}
			a.Indirect(cursor, src, at(starts, 4*lane))
			if taps <= unroll {
				a.Load(sum, at(cursor, 0), size)
				a.Binary(asm.Mul, sum, sum, at(weights, 4*lane*taps))
				add(size, 4*taps, 4*lane*taps)
				continue
			}
			a.Zero(sum)
			a.Loop(innerCounter, taps/unroll, func() {
				add(0, 4*unroll, 0)
				a.Address(cursor, at(cursor, 4*unroll))
				a.Address(weights, at(weights, 4*unroll))
			})
		}
		columns, free := a.Transpose(accumulators, temp)
		for half := lanes / 2; half > 0; half /= 2 {
			for i, column := range columns[:half] {
				a.Binary(asm.Add, column, column, columns[half+i])
			}
		}
		a.Broadcast(free, at(filters, gainAt))
		a.Broadcast(columns[1], at(filters, offsetAt))
		a.Horner(columns[0], free, columns[1])
		a.Store(at(dst, 0), columns[0], size)
	})
}

// A decoder leaves a vector of pixels in colour, as floats, and spoils temps.
type decoder struct {
	asm.Assembler
	lanes  int
	matrix pixels.Matrix
}

var colour, temps = [3]asm.Vec{0, 1, 2}, [4]asm.Vec{3, 4, 5, 6}

const firstFree asm.Vec = 7

func (d decoder) number(v float32) asm.Mem { return d.Const(math.Float32bits(v)) }

// decode reads each plane at the address that plane returns, which holds until its next call.
func (d decoder) decode(e pixels.Encoding, plane func(i int) asm.Mem) {
	switch {
	case e == pixels.Gray:
		d.widen(colour[0], plane(0))
	case e == pixels.Packed3:
		d.deinterleave(plane(0))
	case e == pixels.NV12:
		d.widen(colour[0], plane(0))
		d.widen(temps[0], plane(1))
		d.Pick(colour[1], temps[0], lists.Of(d.lanes, func(lane int) int { return lane &^ 1 }))
		d.Pick(colour[2], temps[0], lists.Of(d.lanes, func(lane int) int { return lane | 1 }))
		d.fromYCbCr()
	case e == pixels.YUYV:
		d.unpackPairs(plane(0))
		d.fromYCbCr()
	case e.Planar():
		d.widen(colour[0], plane(0))
		d.spread(colour[1], plane(1), e.ChromaShift())
		d.spread(colour[2], plane(2), e.ChromaShift())
		d.fromYCbCr()
	default:
		d.unpack(e, plane(0))
	}
}

func (d decoder) widen(dst asm.Vec, m asm.Mem) {
	d.Widen(asm.Uint8To32, dst, m)
	d.Unary(asm.ToFloat, dst, dst)
}

// unpackPairs reads YUYV. Both pixels of a pair get its four bytes, and the second takes its luma from the third.
func (d decoder) unpackPairs(m asm.Mem) {
	word, odd := temps[0], uint32(0xaaaa)&(1<<d.lanes-1)
	d.Load(temps[1], m, 2*d.lanes)
	d.Pick(word, temps[1], lists.Of(d.lanes, func(lane int) int { return lane / 2 }))
	d.Shift(temps[1], word, -16)
	d.Blend(colour[0], word, temps[1], odd)
	d.Shift(colour[1], word, -8)
	d.Shift(colour[2], word, -24)
	for _, level := range colour {
		d.Binary(asm.And, level, level, d.Const(0xff))
		d.Unary(asm.ToFloat, level, level)
	}
}

// spread gives each byte to 1<<shift lanes.
func (d decoder) spread(dst asm.Vec, m asm.Mem, shift int) {
	if shift == 0 {
		d.widen(dst, m)
		return
	}
	d.Load(temps[0], m, d.lanes>>shift)
	d.Widen(asm.Uint8To32, temps[0], temps[0])
	d.Pick(dst, temps[0], lists.Of(d.lanes, func(lane int) int { return lane >> shift }))
	d.Unary(asm.ToFloat, dst, dst)
}

// deinterleave reads three vectors of bytes. The lanes are no multiple of 3, so a channel's
// elements all lie in different lanes of those, and one blend and one permutation collect them.
func (d decoder) deinterleave(m asm.Mem) {
	for i := range 3 {
		d.widen(temps[i], m.Plus(i*d.lanes))
	}
	for c, dst := range colour {
		var masks [3]uint32
		from := make([]int, d.lanes)
		for pixel := range from {
			element := 3*pixel + c
			from[pixel] = element % d.lanes
			masks[element/d.lanes] |= 1 << from[pixel]
		}
		d.Blend(temps[3], temps[0], temps[1], masks[1])
		d.Blend(temps[3], temps[3], temps[2], masks[2])
		d.Pick(dst, temps[3], from)
	}
}

// unpack reads pixels of four bytes.
func (d decoder) unpack(e pixels.Encoding, m asm.Mem) {
	word, factor := temps[0], temps[1]
	d.Load(word, m, 4*d.lanes)
	for c, dst := range colour {
		from := word
		if c > 0 {
			d.Shift(dst, word, -8*c)
			from = dst
		}
		d.Binary(asm.And, dst, from, d.Const(0xff))
		d.Unary(asm.ToFloat, dst, dst)
	}
	switch e {
	case pixels.PackedYCbCr:
		d.fromYCbCr()
	case pixels.Premultiplied:
		d.Shift(word, word, -24)
		d.Unary(asm.ToFloat, word, word)
		d.Binary(asm.Max, word, word, d.number(1))
		d.Load(factor, d.number(255), 4*d.lanes)
		d.Binary(asm.Div, factor, factor, word)
		for _, level := range colour {
			d.Binary(asm.Mul, level, level, factor)
		}
	}
}

// fromYCbCr turns Y, Cb and Cr into red, green and blue.
func (d decoder) fromYCbCr() {
	red, green, blue, cb, cr := colour[0], colour[1], colour[2], temps[0], temps[1]
	f := d.matrix.Factors()
	if d.matrix != pixels.JPEG {
		d.Binary(asm.Sub, colour[0], colour[0], d.number(f.Black))
		d.Binary(asm.Mul, colour[0], colour[0], d.number(f.Gain))
	}
	d.Binary(asm.Sub, cb, colour[1], d.number(128))
	d.Binary(asm.Sub, cr, colour[2], d.number(128))
	d.Unary(asm.Move, green, colour[0])
	d.Unary(asm.Move, blue, colour[0])
	d.MulAdd(red, cr, d.number(f.CrToRed))
	d.MulAdd(green, cb, d.number(f.CbToGreen))
	d.MulAdd(green, cr, d.number(f.CrToGreen))
	d.MulAdd(blue, cb, d.number(f.CbToBlue))
	d.Zero(temps[0])
	d.Load(temps[1], d.number(255), 4*d.lanes)
	for _, level := range colour {
		d.Binary(asm.Max, level, level, temps[0])
		d.Binary(asm.Min, level, level, temps[1])
	}
}
