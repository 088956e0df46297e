package jit_test

import (
	"encoding/binary"
	"fmt"
	"slices"
	"testing"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/jit"
	"github.com/layoutopt/layoutopt/internal/testutil/emulator"
)

var suites = []struct {
	name string
	run  func(*rig)
}{
	{"LoadStore", checkLoadStore},
	{"Broadcast", checkBroadcast},
	{"Addresses", checkAddresses},
	{"Loop", checkLoop},
	{"Unary", checkUnary},
	{"Binary", checkBinary},
	{"MulAdd", checkMulAdd},
	{"Horner", checkHorner},
	{"Shift", checkShift},
	{"Select", checkSelect},
	{"Blend", checkBlend},
	{"Pick", checkPick},
	{"Transpose", checkTranspose},
	{"Widen", checkWiden},
	{"Narrow", checkNarrow},
	{"Dot", checkDot},
	{"LowerHalf", checkLowerHalf},
	{"Masked", checkMasked},
	{"IfAny", checkIfAny},
	{"Numbers", checkNumbers},
	{"Halves", checkHalves},
	{"Lookup", checkLookup},
	{"Sequences", checkSequences},
}

// TestConformance holds every assembler that the processor can run to the model.
func TestConformance(t *testing.T) {
	for _, isa := range jit.Host() {
		conform(t, isa, runNatively)
	}
}

// TestEmulatedConformance covers the x86 instruction sets that the processor lacks. On those
// that it has, passing both tests shows that the emulator agrees with it.
func TestEmulatedConformance(t *testing.T) {
	for _, isa := range asm.ISAs {
		if isa.Arch() == "amd64" {
			conform(t, isa, emulator.Run)
		}
	}
}

func conform(t *testing.T, isa asm.ISA, run runner) {
	for lanes := 4; lanes <= isa.Traits().Lanes; lanes *= 2 {
		for _, suite := range suites {
			t.Run(fmt.Sprintf("%s/%d/%s", isa, lanes, suite.name), func(t *testing.T) {
				suite.run(newRig(t, isa, lanes, run))
			})
		}
	}
}

func checkLoadStore(r *rig) {
	for bytes := range r.vectorBytes() + 1 {
		for _, p := range r.places(bytes) {
			v, word := r.vecs(3), r.Uint32()
			r.check(fmt.Sprintf("%d bytes at %v, registers %v", bytes, p, v), func(a asm.Assembler) {
				m := p.setUp(a)
				a.Load(v[0], m, bytes)
				a.Store(m, v[1], bytes)
				a.Load(v[2], a.Const(word, ^word), bytes)
			})
		}
	}
}

func checkBroadcast(r *rig) {
	for _, o := range r.pairedWith(memories[asm.Mem](r, 4)) {
		r.check(o.String(), func(a asm.Assembler) {
			a.Zero(o.a)
			a.Broadcast(o.dst, o.b.setUp(a).(asm.Mem))
		})
	}
}

func checkAddresses(r *rig) {
	const slot, target = 100, 1000
	for i := range 64 {
		regs, v := r.Perm(asm.Regs), r.vecs(4)
		table, disp, word := r.placeAt(slot), r.disp(), r.Uint32()
		table.mem.Base = asm.Reg(regs[0])
		base, dst := asm.Reg(regs[i%2]), asm.Reg(regs[i%3])
		offset := int32(r.disp())
		binary.LittleEndian.PutUint32(r.initial[slot:], uint32(offset))
		r.check(fmt.Sprintf("registers %d and %d, table %v, displacement %d", dst, base, table, disp), func(a asm.Assembler) {
			from := place{target, asm.Mem{Base: base, Disp: disp}}
			a.Address(dst, from.setUp(a))
			a.Prefetch(asm.Mem{Base: dst, Disp: disp})
			a.Load(v[0], asm.Mem{Base: dst}, r.vectorBytes())

			a.Address(dst, a.Const(word, ^word).Plus(4))
			a.Load(v[1], asm.Mem{Base: dst, Disp: -4}, r.vectorBytes())

			a.Indirect(dst, asm.Pool, a.Const(uint32(a.Const(word+1).Disp)))
			a.Load(v[3], asm.Mem{Base: dst}, r.vectorBytes())

			from.setUp(a)
			if base == table.mem.Base {
				from = table
			}
			a.Indirect(dst, base, table.setUp(a))
			a.Load(v[2], asm.Mem{Base: dst, Disp: from.mem.Disp - int(offset)}, r.vectorBytes())
		})
	}
}

func checkLoop(r *rig) {
	count := func(name string, padding int, trips ...int) {
		regs, v := r.Perm(asm.Regs), r.vecs(3)
		r.check(name, func(a asm.Assembler) {
			var nest func(depth int)
			nest = func(depth int) {
				a.Binary(asm.AddInt, v[0], v[0], a.Const(1<<depth))
				if depth < len(trips) {
					a.Loop(asm.Reg(regs[depth]), trips[depth], func() { nest(depth + 1) })
					return
				}
				for range padding {
					a.Unary(asm.Move, v[1], v[2])
				}
			}
			nest(0)
		})
	}
	for padding := range 48 { // crosses the reach of a short jump
		count(fmt.Sprintf("%d instructions", padding), padding, 1+padding%3)
	}
	count("nested", 0, 2, 1, 3, 4)
	count("many trips", 0, 1<<16+1)
	if r.isa == asm.NEON {
		count("beyond a conditional branch", 1<<18, 2)
	}
}

func checkUnary(r *rig) {
	for op := range unaries {
		for _, v := range r.aliasings(2, 8) {
			r.check(fmt.Sprintf("operation %d on %v", op, v), func(a asm.Assembler) { a.Unary(asm.Unary(op), v[0], v[1]) })
		}
	}
}

func checkBinary(r *rig) {
	for op := range binaries {
		for _, o := range r.vecsAndMems() {
			r.check(fmt.Sprintf("operation %d on %v", op, o), func(a asm.Assembler) {
				a.Binary(asm.Binary(op), o.dst, o.a, o.b.setUp(a))
			})
		}
	}
}

func checkMulAdd(r *rig) {
	for _, o := range r.factors(r.Vecs) {
		r.check(o.String(), func(a asm.Assembler) { a.MulAdd(o.dst, o.a, o.b.setUp(a)) })
	}
}

func checkHorner(r *rig) {
	for _, o := range r.vecsAndMems() {
		r.check(o.String(), func(a asm.Assembler) { a.Horner(o.dst, o.a, o.b.setUp(a)) })
	}
}

func checkShift(r *rig) {
	for _, bits := range []int{-300, -32, -31, -16, -1, 0, 1, 23, 31, 32, 256} {
		for _, v := range r.aliasings(2, 1) {
			r.check(fmt.Sprintf("%v by %d", v, bits), func(a asm.Assembler) { a.Shift(v[0], v[1], bits) })
		}
	}
}

func checkSelect(r *rig) {
	for _, v := range r.aliasings(4, 4) {
		r.check(fmt.Sprintf("registers %d", v), func(a asm.Assembler) { a.Select(v[0], v[1], v[2], v[3]) })
	}
}

func checkBlend(r *rig) {
	for i := range uint32(16) {
		mask := i * 0x11111111
		if i%3 != 0 {
			mask ^= r.Uint32() << 4
		}
		for _, o := range r.vecsAndMems() {
			r.check(fmt.Sprintf("%v by %#x", o, mask), func(a asm.Assembler) { a.Blend(o.dst, o.a, o.b.setUp(a), mask) })
		}
	}
}

func checkPick(r *rig) {
	patterns := []func(i int) int{
		func(i int) int { return i },
		func(i int) int { return i ^ 1 },
		func(i int) int { return i ^ 2 },
		func(i int) int { return i&^3 + 2 },
		func(i int) int { return i + 1 },
		func(i int) int { return i + 3 },
		func(i int) int { return 2 * i },
		func(i int) int { return 2*i + 1 },
		func(i int) int { return i / 2 },
		func(i int) int { return i/2 + 2 },
		func(i int) int { return (i + 4) * (1 - i%2*2) },
		func(int) int { return -1 },
		func(int) int { return r.IntN(r.Lanes) },
		func(int) int { return r.IntN(2*r.Lanes) - r.Lanes },
	}
	for _, pattern := range patterns {
		v := r.vecs(2)
		for _, src := range append(memories[asm.Mem](r, r.vectorBytes()), plain(v[1])) {
			from := make([]int, r.Lanes)
			for i := range from {
				from[i] = pattern(i) % r.Lanes
			}
			r.check(fmt.Sprintf("%d, %v, %v", v[0], src, from), func(a asm.Assembler) { a.Pick(v[0], src.setUp(a), from) })
		}
	}
}

func checkTranspose(r *rig) {
	for range 8 {
		v := r.vecs(r.Lanes + 1)
		r.check(fmt.Sprintf("registers %d", v), func(a asm.Assembler) {
			// The model leaves the columns in other registers, so they are compared in memory.
			columns, free := a.Transpose(v[1:], v[0])
			a.Zero(free)
			a.Arg(0, memoryArg)
			for i, column := range columns {
				a.Store(asm.Mem{Disp: i * r.vectorBytes()}, column, r.vectorBytes())
				a.Zero(column)
			}
		})
	}
}

func checkWiden(r *rig) {
	for w, bytesPerLane := range []int{asm.Uint8To32: 1, asm.Int8To32: 1, asm.Uint8To16: 2, asm.Int8To16: 2} {
		all := r.pairedWith(memories[asm.Mem](r, bytesPerLane*r.Lanes))
		for _, v := range r.aliasings(2, 2) {
			all = append(all, operands{dst: v[0], b: plain(v[1])})
		}
		for _, o := range all {
			r.check(fmt.Sprintf("widening %d of %v", w, o), func(a asm.Assembler) { a.Widen(asm.Widening(w), o.dst, o.b.setUp(a)) })
		}
	}
}

func checkNarrow(r *rig) {
	for i := range 48 {
		v, signed := r.vecs(1+1<<(i%3)), i%2 == 0
		r.check(fmt.Sprintf("registers %d, signed %t", v, signed), func(a asm.Assembler) { a.Narrow(v[1:], signed, v[0]) })
	}
}

func checkDot(r *rig) {
	check := func(p asm.Product, laneVecs int) {
		for _, o := range r.factors(laneVecs) {
			temps := r.vecs(4)
			r.check(fmt.Sprintf("product %d of %v, temp from %v", p, o, temps), func(a asm.Assembler) {
				b := o.b.setUp(a)
				free := slices.IndexFunc(temps, func(v asm.Vec) bool { return v != o.dst && v != o.a && b != v })
				a.Dot(p, o.dst, o.a, b, temps[free])
			})
		}
	}
	check(asm.Pairs, 8)
	if r.Quads {
		check(asm.Quads, r.Vecs)
	}
	if r.BFloat16 {
		check(asm.BFloat16Pairs, r.Vecs)
	}
}

func checkLowerHalf(r *rig) {
	for _, o := range r.factors(r.Vecs) {
		r.check(o.String(), func(a asm.Assembler) {
			b := o.b.setUp(a)
			a.LowerHalf(func() { a.MulAdd(o.dst, o.a, b) })
		})
	}
	r.check("whole vectors follow it", func(a asm.Assembler) {
		a.LowerHalf(func() { a.MulAdd(0, 1, asm.Vec(2)) })
		a.MulAdd(3, 1, asm.Vec(2))
	})
}

func checkMasked(r *rig) {
	if !r.Masks {
		return
	}
	for _, o := range r.factors(r.Vecs) {
		mask := r.Uint32() & (1<<r.Lanes - 1)
		r.check(o.String(), func(a asm.Assembler) {
			b := o.b.setUp(a)
			a.Masked(mask, func() { a.MulAdd(o.dst, o.a, b) })
			a.MulAdd(3, 1, asm.Vec(2))
		})
	}
}

func checkIfAny(r *rig) {
	for i := 0; r.Branches && i < 8; i++ {
		r.check(fmt.Sprint("words ", i), func(a asm.Assembler) {
			a.IfAny([]asm.Mem{a.Const(uint32(i & 1)), a.Const(uint32(i & 2 << 30)), a.Const(uint32(i & 4))}, func() {
				a.Loop(0, 3, func() { a.Binary(asm.AddInt, 0, 0, asm.Splat(a.Const(5, 6))) })
			})
			a.Binary(asm.Xor, 1, 1, asm.Vec(0))
		})
	}
}

func checkNumbers(r *rig) {
	for trips := range asm.Number(3) {
		r.check(fmt.Sprint(numbers[trips+1], " trips"), func(a asm.Assembler) {
			add := func(n asm.Number, disp int) { a.Binary(asm.AddInt, 0, 0, asm.Mem{Base: 1, Number: n, Disp: disp}) }
			a.Arg(1, memoryArg)
			add(4, 8)
			a.LoopBy(2, trips+1, func() {
				add(4, 5000)
				add(5, 100)
				a.Address(1, asm.Mem{Base: 1, Number: 4, Disp: 12})
				add(4, 0)
				a.Store(asm.Mem{Base: 1, Number: 5, Disp: 4}, 0, 7)
			})
			add(5, 80)
		})
	}
}

func checkLookup(r *rig) {
	for i := range 24 {
		n, table := 1+i%4, [256]byte(r.data(256))
		var registers []asm.Vec
		for v, first := 0, r.IntN(r.Vecs-3*n-2); v < 3*n+3; v++ {
			registers = append(registers, asm.Vec(first+v))
		}
		r.check(fmt.Sprintf("registers %d", registers), func(a asm.Assembler) { a.Lookup(registers[:n], &table, registers[n:]) })
	}
}

// checkSequences covers what an assembler remembers between instructions: masks, the bases
// of far accesses, and accesses to merge.
func checkSequences(r *rig) {
	for i := range 24 {
		// The first two registers are the counters of the loops.
		regs := r.Perm(asm.Regs)[:oneFrom(r, 3, 5, asm.Regs)]
		places := make([]place, len(regs)-2)
		for j := range places {
			places[j] = r.placeAt(len(r.memory) / 2)
			places[j].mem.Base = asm.Reg(regs[2+j])
		}
		body := randomSteps(r, places, regs[:2])
		r.check(fmt.Sprint("sequence ", i), func(a asm.Assembler) {
			for _, p := range places {
				p.setUp(a)
			}
			body(a)
		})
	}
}

func randomSteps(r *rig, places []place, counters []int) func(asm.Assembler) {
	var steps []func(asm.Assembler)
	for range 16 {
		v, mask := oneFrom(r, r.aliasings(2, 1)...), r.Uint32()
		m := oneFrom(r, places...).mem.Plus(oneFrom(r, 0, 16*r.IntN(8), r.IntN(512), r.IntN(10000)-5000))
		bytes, next := r.IntN(r.vectorBytes()), m.Plus(oneFrom(r, -1, 1, 2)*r.vectorBytes())
		choices := []func(asm.Assembler){
			func(a asm.Assembler) { a.Load(v[0], m, bytes) },
			func(a asm.Assembler) { a.Store(m, v[0], bytes) },
			func(a asm.Assembler) { a.Load(v[0], m, r.vectorBytes()); a.Load(v[1], next, r.vectorBytes()) },
			func(a asm.Assembler) { a.Store(m, v[0], r.vectorBytes()); a.Store(next, v[1], r.vectorBytes()) },
			func(a asm.Assembler) { a.Store(m, v[0], r.vectorBytes()); a.Load(v[1], next, r.vectorBytes()) },
			func(a asm.Assembler) { a.Broadcast(v[0], m) },
			func(a asm.Assembler) { a.Binary(asm.AddInt, v[0], v[1], m) },
			func(a asm.Assembler) { a.Blend(v[0], v[1], m, mask) },
			func(a asm.Assembler) { a.Select(v[0], v[1], v[0], v[1]) },
			func(a asm.Assembler) { a.Address(m.Base, asm.Mem{Base: m.Base, Disp: int(mask%5)*4 - 8}) },
		}
		if len(counters) > 0 && r.IntN(8) == 0 {
			trips, body := 1+r.IntN(3), randomSteps(r, places, counters[1:])
			steps = append(steps, func(a asm.Assembler) { a.Loop(asm.Reg(counters[0]), trips, func() { body(a) }) })
		}
		steps = append(steps, oneFrom(r, choices...))
	}
	return func(a asm.Assembler) {
		for _, step := range steps {
			step(a)
		}
	}
}
