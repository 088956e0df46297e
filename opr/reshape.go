package opr

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/extent"
)

// Reshape gives the same elements, in row-major order, another shape.
type Reshape struct {
	Shape []int
}

func init() { list(Reshape{}) }

// Kind implements graph.Op.
func (Reshape) Kind() string { return "Reshape" }

// Infer implements graph.Op.
func (r Reshape) Infer(in []graph.Type) ([]graph.Type, error) {
	if err := cmp.Or(wantInputs(in, 1), formats.Shape(r.Shape).Validate()); err != nil {
		return nil, err
	}
	shape := formats.Shape(r.Shape)
	if shape.Size() != in[0].Shape.Size() {
		return nil, fmt.Errorf("it cannot reshape %v to %v", in[0].Shape, shape)
	}
	return one(in[0].Encoding, r.Shape)
}

// Layout implements graph.LayoutRule. It allows the formats in which no element moves:
// row-major, and any with W just inside H when only those two are regrouped. To or from a
// format of rank 3 or 5, it allows any two orders of the axes that agree, as NHWC and NWC do for a flattened plane.
func (Reshape) Layout(f formats.OprFormat, in, out []graph.Type) (inputs, outputs []formats.Format, ok bool) {
	x, y := in[0].Shape, out[0].Shape
	regroups := len(x) == 4 && len(y) == 4 && x[:formats.H].Equal(y[:formats.H]) && f.In.IsBasic() && strings.Contains(string(f.In), "HW")
	inputs, outputs, _ = Relayout{}.Layout(f, in, out)
	if f.In.IsBasic() && f.Out.IsBasic() {
		return inputs, outputs, !f.IsHybrid() && (regroups || f.In == formats.NCHW)
	}
	from, plainInput := runs(in[0].In(f.In))
	to, plainOutput := runs(out[0].In(f.Out))
	return inputs, outputs, plainInput && plainOutput && slices.Equal(from, to)
}

// A run is so many elements, a step apart in row-major order.
type run struct{ count, step int }

// runs says in what order t's elements lie, with axes that follow each other merged. It is false for a format with blocks or padding.
func runs(t graph.Type) (merged []run, ok bool) {
	dimensions := t.Format.Dimensions(t.Shape)
	if len(dimensions) != len(t.Shape) || !t.Format.Padded(t.Shape).Equal(t.Shape) {
		return nil, false
	}
	for _, d := range dimensions {
		next := run{d.Extent, t.Shape[d.Axis+1:].Size()}
		last := len(merged) - 1
		if last >= 0 && merged[last].step == extent.Mul(next.step, next.count) {
			merged[last] = run{extent.Mul(merged[last].count, next.count), next.step}
		} else if next.count != 1 {
			merged = append(merged, next)
		}
	}
	return merged, true
}

// Eval implements graph.Evaluator.
func (Reshape) Eval(in, out []*graph.Tensor) error { return copyBytes(in, out) }
