package codegen

import (
	"bytes"
	"math"
	"slices"
	"sync"

	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/jit"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// routine is an assembler that keeps track of its pointers, so that generators can speak of
// elements by index. Inside a loop, all is as in its first trip.
type routine struct {
	asm.Assembler
	asm.Traits
	// moved holds how far each register has gone from its argument.
	moved [asm.Regs]int
	// busy is the number of general registers in use.
	busy asm.Reg
	// exact forbids fusing a multiply with an add outside the accumulators of a convolution.
	exact bool

	// The rest is an open routine's. stridesOf has the argument whose strides each register goes by.
	ranges    [4]axisRange
	hasDigits [asm.Regs]bool
	stridesOf [asm.Regs]asm.Reg
	formulas  []formula
}

func newRoutine(s *stage, f *frame) *routine {
	a := jit.NewAssembler(s.ISA, s.Lanes)
	r := &routine{Assembler: a, Traits: a.Traits(), busy: asm.Reg(len(f.args)), exact: s.Exact() || s.SumsIntegers()}
	// Trained networks have dead channels, whose weights and results dwindle to subnormals.
	if _, ok := s.Op.(task.Conv); ok && !r.exact {
		r.FlushSubnormals()
	}
	for i := range f.args {
		r.Arg(asm.Reg(i), i)
		r.stridesOf[i], r.hasDigits[i] = asm.Reg(i), f.open != nil && f.open.strides[i] != [2]int{}
	}
	for axis := 0; f.open != nil && axis < len(r.ranges); axis++ {
		r.ranges[axis] = f.open.axes[axis].axisRange
	}
	return r
}

// vectorBytes returns the size of a vector.
func (r *routine) vectorBytes() int { return 4 * r.Lanes }

// vecs returns n registers from the first on.
func vecs(first, n int) []asm.Vec {
	return lists.Of(n, func(i int) asm.Vec { return asm.Vec(first + i) })
}

func (r *routine) number(v float32) asm.Mem { return r.Const(math.Float32bits(v)) }

func (r *routine) loadVector(dst asm.Vec, m asm.Mem) { r.Load(dst, m, r.vectorBytes()) }

// mem returns the address so many bytes beyond a register's argument.
func (r *routine) mem(reg asm.Reg, offset int) asm.Mem {
	m := asm.Mem{Base: reg, Disp: offset - r.moved[reg]}
	if !r.hasDigits[reg] {
		return m
	}
	digits, rest := splitOffset(m.Disp)
	if digits != [2]int{} {
		m.Number, m.Disp = r.numberFor(formula{reg: r.stridesOf[reg], offset: m.Disp - rest}), rest
	}
	return m
}

// at returns the address of an element.
func (r *routine) at(c *cursor, i index) asm.Mem { return r.mem(c.reg, c.lead+c.At(i)) }

func (r *routine) seek(reg asm.Reg, offset int) {
	if offset != r.moved[reg] {
		r.Address(reg, r.mem(reg, offset))
		r.moved[reg] = offset
	}
}

// seekAll brings the pointers to where an iteration works from.
func (r *routine) seekAll(t *iteration) {
	for reg := range r.busy {
		if t.uses>>reg&1 != 0 {
			r.seek(reg, t.offsets[reg])
		}
	}
}

// iteration describes one item of a sequence: the pointers that it works from, and a signature of
// whatever else its code depends on.
type iteration struct {
	signature
	offsets [asm.Regs]int
	uses    uint16
}

func (t *iteration) point(reg asm.Reg, offset int) {
	t.offsets[reg] = offset
	t.uses |= 1 << reg
}

func (t *iteration) follow(c *cursor, i index) { t.point(c.reg, c.At(i)) }

// maxPeriod is the most items that a loop's body may hold.
const maxPeriod = 8

// iterationPool keeps iterations with the memory of their signatures. Large planes have thousands.
var iterationPool = sync.Pool{New: func() any { return new([]iteration) }}

// each emits body for n items. Wherever they repeat but for pointers that move evenly, it emits
// a loop instead. Borders, tails and phases differ in their signatures, so they are peeled off.
func (r *routine) each(n int, describe func(i int, t *iteration), body func(i int)) {
	if n == 1 {
		body(0)
		return
	}
	room := iterationPool.Get().(*[]iteration)
	defer iterationPool.Put(room)
	*room = slices.Grow((*room)[:0], n)
	iterations := (*room)[:n]
	for i := range iterations {
		iterations[i] = iteration{signature: signature{iterations[i].key[:0]}}
		describe(i, &iterations[i])
	}
	for first := 0; first < n; {
		period, trips := repetition(iterations[first:])
		t := &iterations[first]
		r.seekAll(t)
		if trips == 1 {
			body(first)
		} else {
			r.repeat(trips, t.to(&iterations[first+period]), func() {
				for i := range period {
					body(first + i)
				}
			})
		}
		first += period * trips
	}
}

// eachNested is each for items whose pointers move evenly only within runs of so many. It has a loop
// over the runs around one within them, if there is a register for it.
func (r *routine) eachNested(n, run int, describe func(i int, t *iteration), body func(i int)) {
	if r.busy+2 > asm.Regs {
		r.each(n, describe, body)
		return
	}
	runs := span{To: n}.Chunks(run)
	r.each(len(runs), func(i int, t *iteration) {
		describe(runs[i].To-1, t) // only the last item of a run may differ
		describe(runs[i].From, t)
		t.note(runs[i].Len())
	}, func(i int) {
		first := runs[i].From
		r.each(runs[i].Len(), func(j int, t *iteration) { describe(first+j, t) }, func(j int) { body(first + j) })
	})
}

// ifAny emits a body that runs unless all the words are zero, and leaves the pointers as they were.
func (r *routine) ifAny(words []asm.Mem, body func()) {
	start := r.moved
	r.IfAny(words, func() {
		body()
		for reg := range r.busy {
			r.seek(reg, start[reg])
		}
	})
}

// unrolled is each with no loops.
func (r *routine) unrolled(n int, _ func(i int, t *iteration), body func(i int)) {
	for i := range n {
		body(i)
	}
}

// repeat emits a loop in which each pointer moves on by its step.
func (r *routine) repeat(trips int, steps [asm.Regs]int, body func()) {
	counter, start := r.busy, r.moved
	r.busy++
	r.Loop(counter, trips, func() {
		body()
		for reg := range min(counter, asm.Regs) {
			r.seek(reg, start[reg]+steps[reg])
		}
	})
	r.busy--
	for reg, step := range steps {
		r.moved[reg] = start[reg] + trips*step
	}
}

// to returns how far each pointer moves from one iteration to another.
func (t *iteration) to(next *iteration) (steps [asm.Regs]int) {
	for reg := range steps {
		steps[reg] = next.offsets[reg] - t.offsets[reg]
	}
	return steps
}

// repetition finds the loop that covers the most iterations from the first on.
func repetition(iterations []iteration) (period, trips int) {
	period, trips = 1, 1
	for p := 1; p <= maxPeriod && 2*p <= len(iterations) && trips <= 2*maxPeriod; p++ {
		steps, end := iterations[0].to(&iterations[p]), p
		for ; end < len(iterations); end++ {
			before, now := &iterations[end-p], &iterations[end]
			if before.uses != now.uses || !bytes.Equal(before.key, now.key) || before.to(now) != steps {
				break
			}
		}
		if end/p > 1 && end/p*p > period*trips {
			period, trips = p, end/p
		}
	}
	return period, trips
}
