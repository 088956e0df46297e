package opr

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/extent"
)

// GatherElements gives an element of its first input for each of its second, which has the same
// rank and holds the index along Axis. Along the other axes, the index is the element's own.
// A negative index counts from the end.
type GatherElements struct {
	Axis int
}

func init() { list(GatherElements{}) }

// Kind implements graph.Op.
func (GatherElements) Kind() string { return "GatherElements" }

// Infer implements graph.Op.
func (g GatherElements) Infer(in []graph.Type) ([]graph.Type, error) {
	if err := wantInputs(in, 2); err != nil {
		return nil, err
	}
	data, indices := in[0].Shape, in[1].Shape
	if err := cmp.Or(wantAxes(data, g.Axis), wantIndices(in[1])); err != nil {
		return nil, err
	}
	if len(indices) != len(data) || !slices.EqualFunc(collapsed(indices, []int{g.Axis}), collapsed(data, []int{g.Axis}), func(i, d int) bool { return !extent.Above(i, d) }) {
		return nil, fmt.Errorf("indices of %v do not fit data of %v along axis %d", indices, data, g.Axis)
	}
	return one(in[0].Encoding, indices)
}

// Layout implements graph.LayoutRule.
func (GatherElements) Layout(f formats.OprFormat, in, out []graph.Type) (inputs, outputs []formats.Format, ok bool) {
	return rowMajorLayout(f, in, out)
}

// Eval implements graph.Evaluator.
func (g GatherElements) Eval(in, out []*graph.Tensor) error {
	positions, err := g.positions(in[0], in[1])
	pick(out[0], in[0], positions)
	return err
}

// positions returns where in data each index points.
func (g GatherElements) positions(data, indices *graph.Tensor) (positions []int, err error) {
	layout, picks := data.Layout(), exact[int64](indices)
	for i, index := range indices.Shape.Indices() {
		source := slices.Clone(index)
		if source[g.Axis], err = indexAlong(picks[i], data.Shape, g.Axis); err != nil {
			return nil, err
		}
		positions = append(positions, layout.Offset(source...))
	}
	return positions, nil
}
