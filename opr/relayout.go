package opr

import (
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
)

// Relayout moves a value to another format or device. It is the identity on values,
// and its node's plan says from where to where.
type Relayout struct{}

func init() { list(Relayout{}) }

// Kind implements graph.Op.
func (Relayout) Kind() string { return graph.RelayoutKind }

// Infer implements graph.Op.
func (Relayout) Infer(in []graph.Type) ([]graph.Type, error) {
	if err := wantInputs(in, 1); err != nil {
		return nil, err
	}
	return one(in[0].Encoding, in[0].Shape)
}

// Layout implements graph.LayoutRule.
func (Relayout) Layout(f formats.OprFormat, _, _ []graph.Type) (inputs, outputs []formats.Format, ok bool) {
	return []formats.Format{f.In}, []formats.Format{f.Out}, true
}

// Eval implements graph.Evaluator.
func (Relayout) Eval(in, out []*graph.Tensor) error { return copyBytes(in, out) }
