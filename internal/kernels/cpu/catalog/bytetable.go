package catalog

import (
	"reflect"
	"slices"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Runs returns a Table whose C is the longest run of bytes that lie side by side in its input and output.
func Runs(t task.Task) task.Task {
	t = t.Unblocked()
	compact := t.Compact()
	if adjacent(&compact) {
		return compact
	}
	// A thin tile has lost that axis, which now has an extent of 1.
	order := task.Index{task.N, task.C, task.H, task.W}
	one := slices.Index(t.Out.Shape[:], 1)
	order[task.C], order[one] = order[one], order[task.C]
	return t.CompactAs(order)
}

func adjacent(t *task.Task) bool {
	return t.All(0, func(v *task.View) bool { return v.Block == 1 && v.Adjacent(task.C) })
}

// byteTable looks up a Table's entries, or those of a Map that gives a byte for a byte and reads nothing else.
func byteTable[Op task.Map | task.Table]() family {
	f := family{name: "table", op: reflect.TypeFor[Op](), fits: tableFits, cycles: tableCost, portableCycles: tablePortableCost}
	f.leastISA = func(s *Stage) asm.ISA { return s.ISA.ForLookup() }
	if f.op == reflect.TypeFor[task.Map]() {
		f.suits = func(t *task.Task) bool {
			return !t.Raw() && len(t.In) == 1 && t.In[0].DType.IsByte() && t.Out.DType.IsByte()
		}
		f.fits = func(p *Pipeline, s Stage) bool { return s.traits.FastLookup && tableFits(p, s) }
	}
	return f
}

// tableFits leaves the portable kernel a last block whose padding lanes the table would not keep.
func tableFits(p *Pipeline, s Stage) bool {
	s.Lanes = s.traits.Lanes
	compact := s.Unblocked().Compact()
	op, tabulated := s.Op.(task.Table)
	keepsPadding := s.Out.Padded() == s.Out.Shape[task.C] || tabulated && op.KeepsZero(&s.Task)
	return keepsPadding && adjacent(&compact) && p.add(s)
}

func tableCost(s *Stage) float64 {
	perVector := 14.0
	if s.traits.FastLookup {
		perVector = 1.5
	}
	shape := Runs(s.Task).Out.Shape
	shape[task.C] = task.CeilDiv(shape[task.C], 4*s.Lanes)
	return perVector * float64(shape.Size())
}

func tablePortableCost(s *Stage) float64 { return 1.5 * float64(s.Out.Shape.Size()) }
