package opr

import (
	"cmp"

	"github.com/layoutopt/layoutopt/graph"
)

// Constant gives a stored tensor, in whichever format is wanted.
type Constant struct {
	Value *graph.Tensor
}

func init() { list(Constant{}) }

// Kind implements graph.Op.
func (Constant) Kind() string { return "Constant" }

// Infer implements graph.Op.
func (c Constant) Infer(in []graph.Type) ([]graph.Type, error) {
	if err := cmp.Or(wantInputs(in, 0), wantStored("value", c.Value)); err != nil {
		return nil, err
	}
	return one(c.Value.Encoding, c.Value.Shape)
}

// Eval implements graph.Evaluator.
func (c Constant) Eval(_, out []*graph.Tensor) error {
	return copyBytes([]*graph.Tensor{c.Value}, out)
}
