package opr

import (
	"fmt"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/extent"
)

// Reinterpret gives the same integers another scale and zero point, or none.
type Reinterpret struct {
	Output graph.Encoding
}

func init() { list(Reinterpret{}) }

// Kind implements graph.Op.
func (Reinterpret) Kind() string { return "Reinterpret" }

// Infer implements graph.Op.
func (r Reinterpret) Infer(in []graph.Type) ([]graph.Type, error) {
	if err := wantInputs(in, 1); err != nil {
		return nil, err
	}
	if r.Output.DType != in[0].DType {
		return nil, fmt.Errorf("it cannot read %v as %v", in[0].DType, r.Output.DType)
	}
	return one(r.Output, in[0].Shape)
}

// Layout implements graph.LayoutRule. Padding lanes would hold the wrong zero point.
func (Reinterpret) Layout(f formats.OprFormat, in, out []graph.Type) (inputs, outputs []formats.Format, ok bool) {
	inputs, outputs, _ = Relayout{}.Layout(f, in, out)
	layout := f.In.Layout(in[0].Shape)
	return inputs, outputs, !f.IsHybrid() && layout.Span() == layout.Shape.Size() && (layout.Block == 1 || !extent.IsOpen(in[0].Shape[formats.C]))
}

// Eval implements graph.Evaluator.
func (Reinterpret) Eval(in, out []*graph.Tensor) error { return copyBytes(in, out) }

// Permuted implements Permutable.
func (r Reinterpret) Permuted([]int) graph.Op { return r }
