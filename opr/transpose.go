package opr

import (
	"cmp"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
)

// Transpose reorders axes: axis i of the result is axis Perm[i] of the input.
// Between the right two formats it moves nothing.
type Transpose struct {
	Perm []int
}

func init() { list(Transpose{}) }

// Kind implements graph.Op.
func (Transpose) Kind() string { return "Transpose" }

// Infer implements graph.Op.
func (t Transpose) Infer(in []graph.Type) ([]graph.Type, error) {
	if err := wantInputs(in, 1); err != nil {
		return nil, err
	}
	if err := cmp.Or(wantPerAxis("perm", t.Perm, in[0].Shape), wantAxes(in[0].Shape, t.Perm...)); err != nil {
		return nil, err
	}
	return one(in[0].Encoding, permuted(in[0].Shape, t.Perm))
}

// Layout implements graph.LayoutRule.
func (Transpose) Layout(f formats.OprFormat, in, out []graph.Type) (inputs, outputs []formats.Format, ok bool) {
	return Relayout{}.Layout(f, in, out)
}

// Eval implements graph.Evaluator.
func (t Transpose) Eval(in, out []*graph.Tensor) error {
	t.move(in[0], out[0])
	return nil
}

func (t Transpose) move(in, out *graph.Tensor) {
	source, size := in.Layout(), in.DType.Size()
	for position, index := range out.Shape.Indices() {
		at := 0
		for i, axis := range t.Perm {
			at += index[i] * source.Strides[axis]
		}
		copy(out.Data[position*size:][:size], in.Data[at*size:])
	}
}
