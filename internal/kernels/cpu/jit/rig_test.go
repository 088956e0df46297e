package jit_test

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"unsafe"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/jit"
	"github.com/layoutopt/layoutopt/internal/testutil/guard"
)

// runner executes a routine.
type runner func(code []byte, args *asm.Args) error

func runNatively(code []byte, args *asm.Args) error {
	pages, err := jit.Load([][]byte{code})
	if err != nil {
		return err
	}
	jit.Call(pages.Entry(0), args)
	return pages.Close()
}

// The arguments of every checked routine.
const (
	memoryArg    = 0
	registersArg = asm.NumbersArg - 1
)

// numbers holds the value of each asm.Number of those routines.
var numbers = [...]int{0, 0, 1, 3, 200, -72}

// rig compares what routines do to the registers, and to a guarded memory, with the model.
type rig struct {
	*testing.T
	*rand.Rand
	asm.Traits
	isa             asm.ISA
	run             runner
	memory, initial []byte
}

func newRig(t *testing.T, isa asm.ISA, lanes int, run runner) *rig {
	r := &rig{T: t, Rand: rand.New(rand.NewPCG(1, uint64(lanes))), isa: isa, run: run}
	r.Traits = jit.NewAssembler(isa, lanes).Traits()
	r.memory = guard.Bytes(t, max(os.Getpagesize(), 16<<10), true)
	r.initial = r.data(len(r.memory))
	return r
}

// check runs program on random registers. It may be called more than once, and must do the same each time.
func (r *rig) check(name string, program func(asm.Assembler)) {
	r.Helper()
	copy(r.memory, r.initial)
	registers := r.data(r.Vecs * r.vectorBytes())
	want := &model{traits: r.Traits, memory: slices.Clone(r.initial)}
	for b := range slices.Chunk(registers, r.vectorBytes()) {
		want.vecs = append(want.vecs, want.fromBytes(b))
	}
	program(want)

	a := jit.NewAssembler(r.isa, r.Lanes)
	a.Arg(0, registersArg)
	for v := range r.Vecs {
		a.Load(asm.Vec(v), asm.Mem{Disp: v * r.vectorBytes()}, r.vectorBytes())
	}
	program(a)
	a.Arg(0, registersArg)
	for v := range r.Vecs {
		a.Store(asm.Mem{Disp: v * r.vectorBytes()}, asm.Vec(v), r.vectorBytes())
	}
	code, err := a.Finish()
	if err == nil {
		err = r.run(code, &asm.Args{memoryArg: unsafe.Pointer(&r.memory[0]), registersArg: unsafe.Pointer(&registers[0]), asm.NumbersArg: unsafe.Pointer(&numbers[1])})
	}
	if err == nil {
		err = r.compare(registers, want)
	}
	if err != nil {
		r.Fatalf("%s: %v", name, err)
	}
}

func (r *rig) compare(registers []byte, want *model) error {
	for i, l := range slices.Concat(want.vecs...) {
		if got := binary.LittleEndian.Uint32(registers[4*i:]); !l.accepts(got) {
			return fmt.Errorf("lane %d of register %d is %#08x, want %#08x", i%r.Lanes, i/r.Lanes, got, l.bits)
		}
	}
	if string(r.memory) == string(want.memory[:len(r.memory)]) {
		return nil
	}
	i := 0
	for r.memory[i] == want.memory[i] {
		i++
	}
	return fmt.Errorf("byte %d of memory is %#02x, want %#02x", i, r.memory[i], want.memory[i])
}

func (r *rig) vectorBytes() int { return 4 * r.Lanes }

func oneFrom[T any](r *rig, choices ...T) T { return choices[r.IntN(len(choices))] }

// word favours the values at which operations differ: ties, limits, zeros, infinities and NaN.
func (r *rig) word() uint32 {
	switch r.IntN(5) {
	case 0:
		return math.Float32bits(float32(r.IntN(41)-20) / 2)
	case 1:
		return math.Float32bits(float32(r.NormFloat64() * 100))
	case 2:
		return uint32(r.IntN(600) - 300)
	case 3:
		return oneFrom[uint32](r, 0, 0x80000000, 0x7F800000, 0xFF800000, 0x7FC00000, 0x80008000, 0x7FFF7FFF, 0x80808080, 0xFFFFFFFF)
	}
	return r.Uint32()
}

func (r *rig) data(bytes int) []byte {
	b := make([]byte, 0, bytes)
	for len(b) < bytes {
		b = binary.LittleEndian.AppendUint32(b, r.word())
	}
	return b
}

// vecs returns n different registers.
func (r *rig) vecs(n int) []asm.Vec {
	vecs := make([]asm.Vec, n)
	for i, v := range r.Perm(r.Vecs)[:n] {
		vecs[i] = asm.Vec(v)
	}
	return vecs
}

// aliasings returns every way in which n registers can be equal or different, a few times over.
func (r *rig) aliasings(n, repeats int) [][]asm.Vec {
	var all [][]asm.Vec
	var extend func(chosen, used, fresh []asm.Vec)
	extend = func(chosen, used, fresh []asm.Vec) {
		if len(chosen) == n {
			all = append(all, chosen)
			return
		}
		chosen = slices.Clip(chosen)
		for _, v := range used {
			extend(append(chosen, v), used, fresh)
		}
		extend(append(chosen, fresh[0]), append(slices.Clip(used), fresh[0]), fresh[1:])
	}
	for range repeats {
		extend(nil, nil, r.vecs(n))
	}
	return all
}

// disp returns a displacement at or near the limit of some encoding.
func (r *rig) disp() int {
	magnitude := 1 << oneFrom(r, 0, 0, 7, 8, 9, 10, 11, 12, 13, 15, 16, 20, 24, 31, 32, 40, 56)
	return oneFrom(r, -1, 1)*magnitude + oneFrom(r, 0, 0, -1, 1, -4, -8, -16, 16, -32, -64, r.IntN(8192))
}

// place is an offset into the memory, and a way to address it.
type place struct {
	offset int
	mem    asm.Mem
}

func (r *rig) placeAt(offset int) place {
	return place{offset, asm.Mem{Base: asm.Reg(r.IntN(asm.Regs)), Disp: r.disp()}}
}

// places returns places for that many bytes: against each guard page, and in between.
func (r *rig) places(bytes int) []place {
	last := len(r.memory) - bytes
	return []place{r.placeAt(0), r.placeAt(last), r.placeAt(r.IntN(last))}
}

// setUp sets the base register and returns the address.
func (p place) setUp(a asm.Assembler) asm.Mem {
	a.Arg(p.mem.Base, memoryArg)
	a.Address(p.mem.Base, asm.Mem{Base: p.mem.Base, Disp: p.offset - p.mem.Disp})
	return p.mem
}

// source is an operand that may take instructions to set up.
type source struct {
	name  string
	setUp func(asm.Assembler) asm.Operand
}

func (s source) String() string { return s.name }

func plain(o asm.Operand) source {
	return source{fmt.Sprintf("%T(%[1]v)", o), func(asm.Assembler) asm.Operand { return o }}
}

// memories returns operands in the memory, in the pool and astride two of the pool's vectors.
func memories[T interface {
	asm.Mem | asm.Splat
	asm.Operand
}](r *rig, bytes int) []source {
	var sources []source
	for _, p := range r.places(bytes) {
		sources = append(sources, source{fmt.Sprintf("%T%v", T{}, p), func(a asm.Assembler) asm.Operand { return T(p.setUp(a)) }})
	}
	for _, offset := range []int{0, 4} {
		first, second := []uint32{r.word(), r.Uint32(), r.word()}, r.Uint32()
		sources = append(sources, source{fmt.Sprintf("%T(constant+%d)", T{}, offset), func(a asm.Assembler) asm.Operand {
			m := a.Const(first...)
			a.Const(second)
			return T(m.Plus(offset))
		}})
	}
	return sources
}

// operands is a destination and two sources.
type operands struct {
	dst, a asm.Vec
	b      source
}

func (o operands) String() string { return fmt.Sprintf("%d, %d, %v", o.dst, o.a, o.b) }

// pairedWith gives each source a destination that is the first source, and one that is not.
func (r *rig) pairedWith(sources []source) []operands {
	var all []operands
	for _, b := range sources {
		for _, v := range r.aliasings(2, 1) {
			all = append(all, operands{v[0], v[1], b})
		}
	}
	return all
}

// vecsAndMems returns every aliasing of registers, and every kind of Mem.
func (r *rig) vecsAndMems() []operands {
	all := r.pairedWith(memories[asm.Mem](r, r.vectorBytes()))
	for _, v := range r.aliasings(3, 2) {
		all = append(all, operands{v[0], v[1], plain(v[2])})
	}
	return all
}

// factors adds the Splats, and the Lanes of registers below a limit, that the instruction set has.
func (r *rig) factors(laneVecs int) []operands {
	all := r.vecsAndMems()
	if r.Splats {
		all = append(all, r.pairedWith(memories[asm.Splat](r, 4))...)
	}
	for index := 0; r.ByLane && index < r.Lanes; index++ {
		for _, v := range r.aliasings(3, 2) {
			by := asm.Lane{Vec: v[2] % asm.Vec(laneVecs), Index: index}
			for i := range v {
				if v[i] == v[2] {
					v[i] = by.Vec
				}
			}
			all = append(all, operands{v[0], v[1], plain(by)})
		}
	}
	return all
}
