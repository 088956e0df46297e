package opr

import (
	"fmt"
	"strings"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
)

// Reshape gives the same elements, in row-major order, another shape.
type Reshape struct {
	Shape []int
}

// Kind implements graph.Op.
func (Reshape) Kind() string { return "Reshape" }

// Infer implements graph.Op.
func (r Reshape) Infer(in []graph.Type) ([]graph.Type, error) {
	if err := wantInputs(in, 1); err != nil {
		return nil, err
	}
	if err := formats.Shape(r.Shape).Validate(); err != nil {
		return nil, err
	}
	if shape := formats.Shape(r.Shape); shape.Size() != in[0].Shape.Size() {
		return nil, fmt.Errorf("it cannot reshape %v to %v", in[0].Shape, shape)
	}
	return one(in[0].Encoding, r.Shape)
}

// Layout implements graph.LayoutRule. It allows the formats in which no element moves:
// row-major, and any with W just inside H when only those two are regrouped.
func (Reshape) Layout(f formats.OprFormat, in, out []graph.Type) (inputs, outputs []formats.Format, ok bool) {
	x, y := in[0].Shape, out[0].Shape
	regroups := len(x) == 4 && len(y) == 4 && x[:formats.H].Equal(y[:formats.H]) && f.In.IsBasic() && strings.Contains(string(f.In), "HW")
	inputs, outputs, _ = Relayout{}.Layout(f, in, out)
	return inputs, outputs, !f.IsHybrid() && (regroups || f.In == formats.NCHW)
}

// Eval implements graph.Evaluator.
func (Reshape) Eval(in, out []*graph.Tensor) error { return copyBytes(in, out) }
