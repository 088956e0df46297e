package lower

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

// part returns the run of o that starts at an index along one axis, or false if it would
// share a block with its neighbour.
func (o Operand) part(axis, start, size int) (Operand, bool) {
	end := start + size
	whole := axis != formats.C || start%o.Block == 0 && (end%o.Block == 0 || end == o.Shape[axis])
	o.Offset += o.Along(axis, start) * o.DType.Size()
	o.Shape = slices.Clone(o.Shape)
	o.Shape[axis] = size
	return o, whole
}

// Parts returns where each input of a Concat lies in the output, or false if two share a block.
func Parts(c opr.Concat, in []Operand, out Operand) ([]Operand, bool) {
	parts, start := make([]Operand, len(in)), 0
	for i, o := range in {
		var ok bool
		if parts[i], ok = out.part(c.Axis, start, o.Shape[c.Axis]); !ok {
			return nil, false
		}
		start += o.Shape[c.Axis]
	}
	return parts, true
}

// Alias returns op's output, of type out, as a view of its input, or false if elements would
// have to move. The view has its format's order, but may be non-contiguous.
func Alias(op graph.Op, in Operand, out graph.Type) (Operand, bool) {
	alias := ruleOf(op).alias
	if alias == nil {
		return in, false
	}
	view := in
	view.Encoding, view.Layout = out.Encoding, out.Layout()
	return alias(op, in, view)
}

func sameSpan(_ graph.Op, in, out Operand) (Operand, bool) { return out, in.Span() == out.Span() }

func sameOrder(_ graph.Op, in, out Operand) (Operand, bool) {
	return out, in.DType == out.DType && in.Matches(out.Layout, nil)
}

func permutedOrder(op graph.Op, in, out Operand) (Operand, bool) {
	return out, in.Matches(out.Layout, op.(opr.Transpose).Perm)
}

func sliced(op graph.Op, in, out Operand) (Operand, bool) {
	s := op.(opr.Slice)
	for axis, step := range s.Step {
		var ok bool
		if in, ok = in.part(axis, s.Start[axis], s.Size[axis]); !ok || step != 1 {
			return out, false
		}
	}
	return in, out.Shape.Size() > 0
}
