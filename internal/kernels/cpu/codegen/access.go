package codegen

import (
	"math"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
)

// lanesFrom returns the mask of the lanes from the first on.
func (r *routine) lanesFrom(first int) uint32 { return (1<<r.Lanes - 1) >> first << first }

// validLanes returns how many lanes of the vector at a channel hold elements of c.
func (r *routine) validLanes(c *cursor, channel int) int {
	return min(max(c.Shape[axisC]-channel, 0), r.Lanes)
}

// readableLanes returns how many lanes may be loaded there. A whole vector is quicker, where the memory is there.
func (r *routine) readableLanes(c *cursor, channel int) int {
	if c.Block > 1 || c.Buffer == constants {
		return r.Lanes
	}
	return r.validLanes(c, channel)
}

var halves = map[formats.DType]asm.Half{formats.Float16: asm.Float16, formats.BFloat16: asm.BFloat16}

// loadLanes loads n elements: bytes as int32s, halves as floats, and 32-bit types as they are.
func (r *routine) loadLanes(dst asm.Vec, d formats.DType, m asm.Mem, n int) {
	var src asm.Operand = m
	if n < r.Lanes || d.Size() == 4 {
		r.Load(dst, m, n*d.Size())
		src = dst
	}
	switch d {
	case formats.Float32, formats.Int32:
	case formats.Uint8:
		r.Widen(asm.Uint8To32, dst, src)
	case formats.Int8:
		r.Widen(asm.Int8To32, dst, src)
	case formats.Float16, formats.BFloat16:
		r.LoadHalves(halves[d], dst, src)
	default:
		panic("no generated kernel reads " + d.String())
	}
}

// storeLanes stores n elements from the vectors in src. It spoils them and temp unless they have
// 32 bits. Only bytes may come in more than one vector.
func (r *routine) storeLanes(m asm.Mem, d formats.DType, src []asm.Vec, n int, temp asm.Vec) {
	if h, ok := halves[d]; ok {
		r.RoundToHalves(h, src[0])
	} else if d.IsByte() {
		r.Narrow(src, d == formats.Int8, temp)
	}
	r.Store(m, src[0], n*d.Size())
}

// load loads the vector of channels at an index, as loadLanes does. It may spoil temp.
func (r *routine) load(dst asm.Vec, c *cursor, at index, temp asm.Vec) {
	spread := c.Strides[axisC] == 0 && c.Block == 1
	switch {
	case !spread:
		r.loadLanes(dst, c.DType, r.at(c, at), r.readableLanes(c, at[axisC]))
	case c.DType.Size() < 4:
		r.loadLanes(temp, c.DType, r.at(c, at), 1)
		r.Pick(dst, temp, make([]int, r.Lanes))
	default:
		r.Broadcast(dst, r.at(c, at))
	}
}

// operand returns the floats at an index, in memory if they can be used from there, and else in dst.
func (r *routine) operand(dst asm.Vec, c *cursor, at index) asm.Operand {
	n := r.readableLanes(c, at[axisC])
	if c.DType == formats.Float32 && n == r.Lanes && r.FreeLoads {
		return r.at(c, at)
	}
	r.loadLanes(dst, c.DType, r.at(c, at), n)
	r.subtractZeroPoint(dst, c)
	return dst
}

// subtractZeroPoint turns loaded bytes into floats, less their zero point.
func (r *routine) subtractZeroPoint(v asm.Vec, c *cursor) {
	if !c.DType.IsByte() {
		return
	}
	if c.Zero != 0 {
		r.Binary(asm.SubInt, v, v, r.Const(uint32(c.Zero)))
	}
	r.Unary(asm.ToFloat, v, v)
}

// decode turns loaded elements into the numbers that they stand for.
func (r *routine) decode(v asm.Vec, c *cursor) {
	r.subtractZeroPoint(v, c)
	r.scale(v, c.Scale)
}

// scale multiplies by a factor, unless that is 0 or 1.
func (r *routine) scale(v asm.Vec, factor float32) {
	if factor != 0 && factor != 1 {
		r.Binary(asm.Mul, v, v, r.number(factor))
	}
}

// stored returns the address of a vector of one element as loadLanes would give it.
func (r *routine) stored(d formats.DType, element float64) asm.Mem {
	if d.IsFloat() {
		return r.number(float32(element))
	}
	low, high := d.Range()
	if math.IsNaN(element) {
		element = low
	}
	return r.Const(uint32(int32(min(max(element, low), high))))
}

// addProduct adds a*b to acc. It may spoil a.
func (r *routine) addProduct(acc, a asm.Vec, b asm.Operand) {
	if !r.exact {
		r.MulAdd(acc, a, b)
		return
	}
	r.Binary(asm.Mul, a, a, b)
	r.Binary(asm.Add, acc, acc, a)
}

// combine sets acc to acc op x, where a maximum or a minimum of floats keeps a NaN on either
// side. It may spoil temp. x86 gives only the second operand's, so both orders are merged.
func (r *routine) combine(op asm.Binary, acc, x, temp asm.Vec, of formats.DType) {
	if op == asm.Add || r.KeepsNaN || of.IsByte() {
		r.Binary(op, acc, acc, x)
		return
	}
	r.Binary(op, temp, x, acc)
	r.Binary(op, acc, acc, x)
	r.Binary(asm.Or, acc, acc, temp)
}
