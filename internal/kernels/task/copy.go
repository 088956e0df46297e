package task

import (
	"unsafe"

	"github.com/layoutopt/layoutopt/internal/base/lists"
)

// Copy gives elements of its first Inputs views, found axis by axis.
type Copy struct {
	Inputs int
	// Source returns the input for index i along the axis Joined.
	Joined int
	Source func(i int) int
	// Offset returns how many elements index i along an axis adds to the position in an
	// input, or -1 where the result is Fill, an element as it is stored.
	Offset func(input, axis, i int) int
	Fill   float64
}

func (c Copy) sources() int                      { return c.Inputs }
func (Copy) needs(t Task, source int, _ Box) Box { return Whole(t.In[source].Shape) }
func (Copy) divisible(int) bool                  { return true }
func (Copy) moves()                              {}

func (c Copy) sign(t *Task, s *signature) {
	s.note('g', c.Inputs, c.Joined, bit(t.Raw()))
	for axis, extent := range t.Out.Shape { // a sample tells runs from scatter
		for i := extent / 2; i < min(extent/2+4, extent); i++ {
			input := 0
			if axis == c.Joined {
				input = c.Source(i)
			}
			s.note(input, c.Offset(input, axis, i))
		}
	}
}

func (c Copy) tableBytes(out Index) int {
	others := out[N] + out[C] + out[H] + out[W] - out[c.Joined]
	return (2*out[c.Joined] + c.Inputs*others) * int(unsafe.Sizeof(0))
}

// Locations holds the index map of one tile of a Copy, as tables.
type Locations struct {
	// Joined is the axis along which Inputs holds the input for each index.
	Joined int
	Inputs []int
	// Offsets[input][axis][i] is as Copy.Offset says. Along Joined, every input has one table.
	Offsets [][4][]int
}

// Locate tabulates a Copy.
func (t *Task) Locate() *Locations {
	op := t.Op.(Copy)
	table := func(axis int, f func(i int) int) []int {
		return lists.Of(t.Out.Shape[axis], func(i int) int { return f(t.Origin[axis] + i) })
	}
	l := &Locations{Joined: op.Joined, Inputs: table(op.Joined, op.Source), Offsets: make([][4][]int, op.Inputs)}
	joined := table(op.Joined, func(i int) int { return op.Offset(op.Source(i), op.Joined, i) })
	for input := range l.Offsets {
		for axis := range t.Out.Shape {
			l.Offsets[input][axis] = joined
			if axis != op.Joined {
				l.Offsets[input][axis] = table(axis, func(i int) int { return op.Offset(input, axis, i) })
			}
		}
	}
	return l
}

// At returns the input that an element comes from and its position there, or -1 for the fill.
func (l *Locations) At(at Index) (input, offset int) {
	input = l.Inputs[at[l.Joined]]
	for axis, i := range at {
		part := l.Offsets[input][axis][i]
		if part < 0 {
			return input, -1
		}
		offset += part
	}
	return input, offset
}

// Run returns the input of an element, and the offsets along an axis of up to n from it on that share that
// input. They count from the position first, which is -1 if they are all the fill.
func (l *Locations) Run(at Index, along, n int) (input, first int, offsets []int) {
	input = l.Inputs[at[l.Joined]]
	for i := 1; along == l.Joined && len(l.Offsets) > 1 && i < n; i++ {
		if l.Inputs[at[along]+i] != input {
			n = i
		}
	}
	offsets = l.Offsets[input][along][at[along]:][:n]
	for axis, i := range at {
		part := l.Offsets[input][axis][i]
		if axis != along && part < 0 {
			return input, -1, offsets
		} else if axis != along {
			first += part
		}
	}
	return input, first, offsets
}

// Permuted returns l with its axis order[i] as axis i.
func (l *Locations) Permuted(order Index) *Locations {
	p := &Locations{Inputs: l.Inputs, Offsets: make([][4][]int, len(l.Offsets))}
	for i, axis := range order {
		if axis == l.Joined {
			p.Joined = i
		}
		for input := range p.Offsets {
			p.Offsets[input][i] = l.Offsets[input][axis]
		}
	}
	return p
}
