// Package extent does arithmetic on extents that are open: not known until a request gives the
// inputs' shapes. An open extent is an expression over symbols, as in tract's TDim.
//
// It travels in an int, as a handle that is larger than any real extent. Expressions are kept in a normal
// form and interned, so equal handles are provably equal extents, and code that only copies,
// permutes and compares extents needs no change. Arithmetic must go through this package: on a
// handle, Go's own gives a number that no shape accepts.
package extent

import (
	"fmt"
	"hash/crc32"
	"math"
	"math/bits"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// A handle is firstHandle plus a multiple of handleStep.
const (
	wide        = bits.UintSize / 64
	firstHandle = 1<<(30+31*wide) + 12345
	handleStep  = 1<<(9+24*wide) + 77
	maxHandles  = 1 << 20
)

var interned struct {
	sync.Mutex
	handles map[string]int
	all     atomic.Pointer[[]polynomial]
}

// IsOpen reports whether e is an expression rather than a number.
func IsOpen(e int) bool { return e >= firstHandle && lookUp(e) != nil }

// AnyOpen reports whether any extent is open.
func AnyOpen(extents ...int) bool {
	return slices.ContainsFunc(extents, IsOpen)
}

func lookUp(e int) polynomial {
	all := interned.all.Load()
	if all == nil || (e-firstHandle)%handleStep != 0 || (e-firstHandle)/handleStep >= len(*all) {
		return nil
	}
	return (*all)[(e-firstHandle)/handleStep]
}

func expand(e int) polynomial {
	if IsOpen(e) {
		return lookUp(e)
	}
	return constant(e)
}

// TooComplexError is the panic of an expression that outgrows the limits, as only a hostile model's does.
type TooComplexError struct{}

func (TooComplexError) Error() string { return "an open extent is too complex" }

func intern(p polynomial) int {
	const longestKey = 1 << 10
	if c, ok := p.constant(); ok {
		return c
	}
	key := p.String()
	interned.Lock()
	defer interned.Unlock()
	if handle, known := interned.handles[key]; known {
		return handle
	}
	if len(key) > longestKey || len(interned.handles) == maxHandles {
		panic(TooComplexError{})
	}
	var all []polynomial
	if interned.handles == nil {
		interned.handles = map[string]int{}
	} else {
		all = *interned.all.Load()
	}
	interned.handles[key] = firstHandle + len(all)*handleStep
	interned.all.Store(new(append(all, p)))
	return interned.handles[key]
}

// A Symbol is an open dimension of an input. It is at least 1, and a multiple of Step.
type Symbol struct {
	// Name is an identifier.
	Name string
	Step int
}

// Extent returns the symbol's value.
func (s Symbol) Extent() int { return intern(polynomial{{s.Step, []*atom{newSymbol(s)}}}) }

// An operation is one whose result is kept, since a graph asks for the same few many times.
type operation struct {
	sign byte
	a, b int
}

var results sync.Map

func (o operation) result(f func(p, q polynomial) polynomial) int {
	if e, known := results.Load(o); known {
		return e.(int)
	}
	e := intern(f(expand(o.a), expand(o.b)))
	results.Store(o, e)
	return e
}

// Add returns a+b.
func Add(a, b int) int {
	if !IsOpen(a) && !IsOpen(b) {
		return a + b
	}
	return operation{'+', a, b}.result(polynomial.plus)
}

// Sub returns a-b.
func Sub(a, b int) int { return Add(a, Mul(b, -1)) }

// Mul returns a*b.
func Mul(a, b int) int {
	if a < firstHandle && b < firstHandle {
		return a * b
	}
	return mulOpen(a, b)
}

func mulOpen(a, b int) int {
	if !IsOpen(a) && !IsOpen(b) {
		return a * b
	}
	return operation{'*', a, b}.result(polynomial.times)
}

// FloorDiv returns a/b rounded down. b must be positive.
func FloorDiv(a, b int) int {
	if !IsOpen(a) && !IsOpen(b) {
		return floorDiv(a, b)
	}
	return operation{'/', a, b}.result(polynomial.floorDiv)
}

// CeilDiv returns a/b rounded up. b must be positive.
func CeilDiv(a, b int) int { return FloorDiv(Add(a, Sub(b, 1)), b) }

// Divides reports whether b, which must be positive, provably divides a.
func Divides(b, a int) bool { return Mul(FloorDiv(a, b), b) == a }

// Min returns the lesser.
func Min(a, b int) int {
	switch {
	case AtLeast(a, b):
		return b
	case AtLeast(b, a):
		return a
	}
	return intern(polynomial{{1, []*atom{newMin(expand(a), expand(b))}}})
}

// Max returns the greater.
func Max(a, b int) int { return Sub(Add(a, b), Min(a, b)) }

// AtLeast reports whether a >= b, whatever the symbols are.
func AtLeast(a, b int) bool {
	if !AnyOpen(a, b) {
		return a >= b
	}
	return expand(a).plus(expand(b).times(constant(-1))).atLeastZero()
}

// Above reports whether a > b, whatever the symbols are.
func Above(a, b int) bool {
	if !AnyOpen(a, b) {
		return a > b
	}
	return AtLeast(a, Add(b, 1))
}

// Symbols returns those that some extents depend on, by name.
func Symbols(extents ...int) (symbols []Symbol) {
	eachAtom(extents, func(a *atom) {
		if a.kind == symbol && !slices.Contains(symbols, a.Symbol) {
			symbols = append(symbols, a.Symbol)
		}
	})
	slices.SortFunc(symbols, func(a, b Symbol) int { return strings.Compare(a.Name, b.Name) })
	return symbols
}

// Divisors returns, by name, the steps that the symbols of some extents would need for their divisions to come out even.
func Divisors(extents ...int) map[string]int {
	steps := map[string]int{}
	eachAtom(extents, func(a *atom) {
		divisor, fixed := a.y.constant()
		for _, t := range a.x {
			if a.kind == quotient && fixed && len(t.atoms) == 1 && t.atoms[0].kind == symbol {
				s := t.atoms[0].Symbol
				step, earlier := s.Step*divisor/gcd(divisor, t.factor), max(steps[s.Name], 1)
				steps[s.Name] = step / gcd(step, earlier) * earlier
			}
		}
	})
	return steps
}

func eachAtom(extents []int, f func(*atom)) {
	for _, e := range extents {
		if IsOpen(e) {
			lookUp(e).eachAtom(f)
		}
	}
}

// Values gives each symbol, by name, a multiple of its step.
type Values map[string]int

// Of returns what an extent is then. One that would overflow is -1.
func (v Values) Of(e int) int {
	if !IsOpen(e) {
		return e
	}
	x := lookUp(e).evaluate(func(s Symbol) float64 { return float64(v[s.Name] / s.Step) })
	if !(math.Abs(x) < 1<<(30+22*wide)) {
		return -1
	}
	return int(x)
}

// Nominal returns a number that an extent may well be, for rules of thumb about sizes.
func Nominal(e int) int {
	if !IsOpen(e) {
		return e
	}
	x := lookUp(e).evaluate(func(s Symbol) float64 { return max(256/float64(s.Step), 4) })
	return int(min(max(x, 2), 1<<20))
}

// Eventually returns what an extent comes to for large symbols, all different. It tells which way
// a comparison that cannot be proved is likely to go.
func Eventually(e int) float64 {
	if !IsOpen(e) {
		return float64(e)
	}
	return expand(e).evaluate(func(s Symbol) float64 {
		return float64((1<<20 + int(crc32.ChecksumIEEE([]byte(s.Name))%(1<<16))) / s.Step)
	})
}

// Class returns the power of 4 at which the size class of a positive extent starts, and the class's middle.
func Class(e int) (least, middle int) {
	least = 1 << ((bits.Len(uint(e)) - 1) &^ 1)
	return least, least + min(least, math.MaxInt32-least)
}

// A ConditionError is an extent that a graph needs to be at least 0, and that is not.
type ConditionError int

func (e ConditionError) Error() string { return String(int(e)) + " is negative" }

// FixedError says that a model, or a plan of it, cannot be had while some extents are open.
type FixedError struct {
	// Extents holds expressions whose symbols must be given numbers.
	Extents []int
	Err     error
}

func (e *FixedError) Error() string {
	var names []string
	for _, s := range Symbols(e.Extents...) {
		names = append(names, s.Name)
	}
	return fmt.Sprintf("%s must be fixed: %v", strings.Join(names, " and "), e.Err)
}

func (e *FixedError) Unwrap() error { return e.Err }
