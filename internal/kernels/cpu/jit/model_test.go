package jit_test

import (
	"encoding/binary"
	"math"
	"math/big"
	"slices"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
)

// lane is what 32 bits of a register should hold: bits, or any other value that allows accepts.
type lane struct {
	bits   uint32
	allows func(got uint32) bool
}

var unspecified = lane{allows: func(uint32) bool { return true }}

func (l lane) accepts(got uint32) bool { return got == l.bits || l.allows != nil && l.allows(got) }

func (l lane) float() float32 { return math.Float32frombits(l.bits) }

func isNaN(f float32) bool { return math.IsNaN(float64(f)) }

// oneOf is a lane that holds either float. All NaNs are alike.
func oneOf(x, y float32) lane {
	return lane{math.Float32bits(x), func(got uint32) bool {
		return got == math.Float32bits(y) || (isNaN(x) || isNaN(y)) && isNaN(math.Float32frombits(got))
	}}
}

func floatLane(x float32) lane { return oneOf(x, x) }

// model is an asm.Assembler that does at once what each method is documented to do.
// Its addresses are offsets into memory, which grows to hold the constants.
type model struct {
	traits asm.Traits
	args   [len(asm.Args{})]int
	regs   [asm.Regs]int
	vecs   [][]lane
	memory []byte
	// lowerHalf says that products need no more.
	lowerHalf bool
	// maskedOut has the lanes that products leave alone.
	maskedOut uint32
}

func (m *model) Traits() asm.Traits      { return m.traits }
func (m *model) Finish() ([]byte, error) { return nil, nil }

func (m *model) address(at asm.Mem) int {
	if at.Base == asm.Pool {
		return at.Disp
	}
	return m.regs[at.Base] + numbers[at.Number] + at.Disp
}

func (m *model) LoopBy(counter asm.Reg, n asm.Number, body func()) { m.Loop(counter, numbers[n], body) }

func (m *model) each(f func(i int) lane) []lane {
	v := make([]lane, m.traits.Lanes)
	for i := range v {
		v[i] = f(i)
	}
	return v
}

// fromBytes returns the vector that starts with b and goes on with zeros.
func (m *model) fromBytes(b []byte) []lane {
	b = slices.Concat(b, make([]byte, 4*m.traits.Lanes))
	return m.each(func(i int) lane { return lane{bits: binary.LittleEndian.Uint32(b[4*i:])} })
}

// bytes returns the first n bytes of an operand.
func (m *model) bytes(o asm.Operand, n int) []byte {
	if at, ok := o.(asm.Mem); ok {
		return m.memory[m.address(at):][:n]
	}
	var b []byte
	for _, l := range m.value(o) {
		b = binary.LittleEndian.AppendUint32(b, l.bits)
	}
	return b[:n]
}

func (m *model) value(o asm.Operand) []lane {
	switch o := o.(type) {
	case asm.Vec:
		return m.vecs[o]
	case asm.Splat:
		return slices.Repeat(m.fromBytes(m.bytes(asm.Mem(o), 4))[:1], m.traits.Lanes)
	case asm.Lane:
		return slices.Repeat(m.vecs[o.Vec][o.Index:][:1], m.traits.Lanes)
	}
	return m.fromBytes(m.bytes(o, 4*m.traits.Lanes))
}

func (m *model) spoil(vecs ...asm.Vec) {
	for _, v := range vecs {
		m.vecs[v] = m.each(func(int) lane { return unspecified })
	}
}

func (m *model) Arg(dst asm.Reg, i int)          { m.regs[dst] = m.args[i] }
func (m *model) Address(dst asm.Reg, at asm.Mem) { m.regs[dst] = m.address(at) }
func (m *model) Prefetch(asm.Mem)                {}
func (m *model) FlushSubnormals()                {}

func (m *model) Indirect(dst, base asm.Reg, at asm.Mem) {
	m.regs[dst] = m.address(asm.Mem{Base: base}) + int(int32(binary.LittleEndian.Uint32(m.bytes(at, 4))))
}

func (m *model) Loop(_ asm.Reg, n int, body func()) {
	for range n {
		body()
	}
}

func (m *model) Const(words ...uint32) asm.Mem {
	at := asm.Mem{Base: asm.Pool, Disp: len(m.memory)}
	for i := range m.traits.Lanes {
		m.memory = binary.LittleEndian.AppendUint32(m.memory, words[i%len(words)])
	}
	return at
}

func (m *model) Load(dst asm.Vec, at asm.Mem, n int)  { m.vecs[dst] = m.fromBytes(m.bytes(at, n)) }
func (m *model) Store(at asm.Mem, src asm.Vec, n int) { copy(m.bytes(at, n), m.bytes(src, n)) }
func (m *model) Broadcast(dst asm.Vec, at asm.Mem)    { m.vecs[dst] = m.value(asm.Splat(at)) }
func (m *model) Zero(dst asm.Vec)                     { m.vecs[dst] = m.fromBytes(nil) }

func viaFloat64(f func(float64) float64) func(lane) lane {
	return func(x lane) lane { return floatLane(float32(f(float64(x.float())))) }
}

var unaries = [...]func(lane) lane{
	asm.Move:  func(x lane) lane { return x },
	asm.Sqrt:  viaFloat64(math.Sqrt),
	asm.Round: viaFloat64(math.RoundToEven),
	asm.Floor: viaFloat64(math.Floor),
	asm.Ceil:  viaFloat64(math.Ceil),
	asm.ToInt: func(x lane) lane {
		if f := float64(x.float()); f >= math.MinInt32 && f <= math.MaxInt32 {
			return lane{bits: uint32(int32(math.RoundToEven(f)))}
		}
		return unspecified
	},
	asm.ToFloat: func(x lane) lane { return floatLane(float32(int32(x.bits))) },
}

func (m *model) Unary(op asm.Unary, dst, a asm.Vec) {
	m.vecs[dst] = m.each(func(i int) lane { return unaries[op](m.vecs[a][i]) })
}

func extreme(x, y, result float32) lane {
	if isNaN(x) || x == y { // equal zeros may differ in sign
		return oneOf(x, y)
	}
	return floatLane(result)
}

func maxNumber(x, y lane) lane {
	const quiet = 1 << 22
	switch a, b := x.float(), y.float(); {
	case isNaN(b):
		return oneOf(a, b)
	case isNaN(a) && x.bits&quiet != 0:
		return y
	default:
		return extreme(a, b, max(a, b))
	}
}

var binaries = [...]func(x, y lane) lane{
	asm.Add:       func(x, y lane) lane { return floatLane(x.float() + y.float()) },
	asm.Sub:       func(x, y lane) lane { return floatLane(x.float() - y.float()) },
	asm.Mul:       func(x, y lane) lane { return floatLane(x.float() * y.float()) },
	asm.Div:       func(x, y lane) lane { return floatLane(x.float() / y.float()) },
	asm.Min:       func(x, y lane) lane { return extreme(x.float(), y.float(), min(x.float(), y.float())) },
	asm.Max:       func(x, y lane) lane { return extreme(x.float(), y.float(), max(x.float(), y.float())) },
	asm.MaxNumber: maxNumber,
	asm.And:       func(x, y lane) lane { return lane{bits: x.bits & y.bits} },
	asm.Or:        func(x, y lane) lane { return lane{bits: x.bits | y.bits} },
	asm.Xor:       func(x, y lane) lane { return lane{bits: x.bits ^ y.bits} },
	asm.AddInt:    func(x, y lane) lane { return lane{bits: x.bits + y.bits} },
	asm.SubInt:    func(x, y lane) lane { return lane{bits: x.bits - y.bits} },
}

func (m *model) Binary(op asm.Binary, dst, a asm.Vec, b asm.Operand) {
	y := m.value(b)
	m.vecs[dst] = m.each(func(i int) lane { return binaries[op](m.vecs[a][i], y[i]) })
}

func (m *model) LowerHalf(body func()) {
	m.lowerHalf = true
	body()
	m.lowerHalf = false
}

func (m *model) spoilUpperHalf(acc asm.Vec) {
	for i := m.traits.Lanes / 2; m.lowerHalf && i < m.traits.Lanes; i++ {
		m.vecs[acc][i] = unspecified
	}
}

func (m *model) MulAdd(acc, a asm.Vec, b asm.Operand) {
	defer m.spoilUpperHalf(acc)
	factors := m.value(b)
	m.vecs[acc] = m.each(func(i int) lane {
		if m.maskedOut>>i&1 != 0 {
			return m.vecs[acc][i]
		}
		return multiplyAdd(m.vecs[a][i], factors[i], m.vecs[acc][i])
	})
}

func (m *model) IfAny(words []asm.Mem, body func()) {
	if slices.ContainsFunc(words, func(at asm.Mem) bool { return [4]byte(m.memory[m.address(at):]) != [4]byte{} }) {
		body()
	}
}

func (m *model) Masked(mask uint32, body func()) {
	m.maskedOut = ^mask
	body()
	m.maskedOut = 0
}

func (m *model) Horner(dst, a asm.Vec, b asm.Operand) {
	addends := m.value(b)
	m.vecs[dst] = m.each(func(i int) lane { return multiplyAdd(m.vecs[dst][i], m.vecs[a][i], addends[i]) })
}

func multiplyAdd(x, y, addend lane) lane {
	sum, product := addend.float(), float64(x.float())*float64(y.float())
	fused := float32(float64(sum) + product)
	if !isNaN(fused) { // that was rounded twice
		fused, _ = new(big.Float).SetPrec(1024).Add(big.NewFloat(float64(sum)), big.NewFloat(product)).Float32()
	}
	return oneOf(fused, sum+float32(product))
}

func (m *model) Shift(dst, a asm.Vec, bits int) {
	m.vecs[dst] = m.each(func(i int) lane { return lane{bits: m.vecs[a][i].bits << max(bits, 0) >> max(-bits, 0)} })
}

func (m *model) Select(dst, test, a, b asm.Vec) {
	var mask uint32
	for i, l := range m.vecs[test] {
		mask |= l.bits >> 31 << i
	}
	m.Blend(dst, b, a, mask)
}

func (m *model) Blend(dst, a asm.Vec, b asm.Operand, mask uint32) {
	sources := [...][]lane{m.vecs[a], m.value(b)}
	m.vecs[dst] = m.each(func(i int) lane { return sources[mask>>i&1][i] })
}

func (m *model) Pick(dst asm.Vec, src asm.Operand, from []int) {
	source := m.value(src)
	m.vecs[dst] = m.each(func(i int) lane {
		if from[i] < 0 {
			return unspecified
		}
		return source[from[i]]
	})
}

func (m *model) Transpose(rows []asm.Vec, spare asm.Vec) ([]asm.Vec, asm.Vec) {
	before := slices.Clone(m.vecs)
	for column, v := range rows {
		m.vecs[v] = m.each(func(row int) lane { return before[rows[row]][column] })
	}
	m.spoil(spare)
	return rows, spare
}

func (m *model) Widen(w asm.Widening, dst asm.Vec, src asm.Operand) {
	size := 4
	if w == asm.Uint8To16 || w == asm.Int8To16 {
		size = 2
	}
	var wide []byte
	for _, b := range m.bytes(src, 4*m.traits.Lanes/size) {
		word := uint32(b)
		if w == asm.Int8To32 || w == asm.Int8To16 {
			word = uint32(int8(b))
		}
		wide = binary.LittleEndian.AppendUint32(wide, word)[:len(wide)+size]
	}
	m.vecs[dst] = m.fromBytes(wide)
}

func (m *model) Narrow(src []asm.Vec, signed bool, temp asm.Vec) {
	var low int32
	if signed {
		low = math.MinInt8
	}
	var narrow []byte
	for _, v := range src {
		for _, l := range m.vecs[v] {
			narrow = append(narrow, byte(min(max(int32(l.bits), low), low+math.MaxUint8)))
		}
	}
	m.spoil(temp)
	m.spoil(src...)
	copy(m.vecs[src[0]][:len(narrow)/4], m.fromBytes(narrow))
}

func (m *model) Dot(p asm.Product, acc, a asm.Vec, b asm.Operand, temp asm.Vec) {
	defer m.spoilUpperHalf(acc)
	x, y := m.bytes(a, 4*m.traits.Lanes), m.bytes(b, 4*m.traits.Lanes)
	half := func(v []byte, i int) uint32 { return uint32(int16(binary.LittleEndian.Uint16(v[2*i:]))) }
	_, byLane := b.(asm.Lane)
	m.vecs[acc] = m.each(func(i int) lane {
		sum := m.vecs[acc][i].bits
		switch {
		case p == asm.BFloat16Pairs:
			return dotHalves(m.vecs[acc][i].float(), x[4*i:], y[4*i:])
		case p == asm.Pairs && byLane:
			sum += half(x, i)*half(y, 0) + half(x, m.traits.Lanes+i)*half(y, 1)
		case p == asm.Pairs:
			sum += half(x, 2*i)*half(y, 2*i) + half(x, 2*i+1)*half(y, 2*i+1)
		default:
			for j := 4 * i; j < 4*i+4; j++ {
				left := uint32(x[j])
				if m.traits.SignedQuads {
					left = uint32(int8(left))
				}
				sum += left * uint32(int8(y[j]))
			}
		}
		return lane{bits: sum}
	})
	m.spoil(temp)
}

func (m *model) Lookup(vectors []asm.Vec, table *[256]byte, spare []asm.Vec) {
	for _, v := range vectors {
		var entries []byte
		for _, b := range m.bytes(v, 4*m.traits.Lanes) {
			entries = append(entries, table[b])
		}
		m.vecs[v] = m.fromBytes(entries)
	}
	m.spoil(spare...)
}
