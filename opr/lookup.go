package opr

import (
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/raw"
)

// Lookup is a Gather whose indices are its second input, a vector of integers.
// A negative index counts from the end.
type Lookup struct {
	Axis int
}

func init() { list(Lookup{Axis: formats.C}) }

// Kind implements graph.Op.
func (Lookup) Kind() string { return "Lookup" }

// Infer implements graph.Op.
func (l Lookup) Infer(in []graph.Type) ([]graph.Type, error) {
	if err := wantInputsAndAxis(in, 2, l.Axis); err != nil {
		return nil, err
	}
	d := in[1].DType
	if len(in[1].Shape) != 1 || d != formats.Int32 && d != formats.Int64 {
		return nil, fmt.Errorf("the indices are %v, want a vector of int32 or int64", in[1])
	}
	shape := slices.Clone(in[0].Shape)
	shape[l.Axis] = in[1].Shape[0]
	return one(in[0].Encoding, shape)
}

// Eval implements graph.Evaluator.
func (l Lookup) Eval(in, out []*graph.Tensor) error {
	g, extent := Gather{Axis: l.Axis}, in[0].Shape[l.Axis]
	for _, i := range in[1].Float64s() {
		if i < float64(-extent) || i >= float64(extent) {
			return raw.IndexErrorf("index %.0f is outside axis %d of %v", i, l.Axis, in[0].Shape)
		}
		g.Indices = append(g.Indices, (int(i)+extent)%extent)
	}
	return g.Eval(in[:1], out)
}
