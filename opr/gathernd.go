package opr

import (
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
)

// GatherND gives a slice of its first input for each tuple of indices along the last axis of its
// second. Both start with BatchAxes axes in common, and a tuple indexes the axes after those.
// A negative index counts from the end.
type GatherND struct {
	BatchAxes int
}

func init() { list(GatherND{}) }

// Kind implements graph.Op.
func (GatherND) Kind() string { return "GatherND" }

// Infer implements graph.Op.
func (g GatherND) Infer(in []graph.Type) ([]graph.Type, error) {
	if err := wantInputs(in, 2); err != nil {
		return nil, err
	}
	if err := wantIndices(in[1]); err != nil {
		return nil, err
	}
	data, indices, last := in[0].Shape, in[1].Shape, len(in[1].Shape)-1
	if g.BatchAxes < 0 || g.BatchAxes > last || indices[last] > len(data)-g.BatchAxes || !indices[:g.BatchAxes].Equal(data[:g.BatchAxes]) {
		return nil, fmt.Errorf("indices of %v do not fit data of %v with %d batch axes", indices, data, g.BatchAxes)
	}
	return one(in[0].Encoding, slices.Concat(indices[:last], data[g.BatchAxes+indices[last]:]))
}

// Layout implements graph.LayoutRule.
func (GatherND) Layout(f formats.OprFormat, in, out []graph.Type) (inputs, outputs []formats.Format, ok bool) {
	return rowMajorLayout(f, in, out)
}

// Eval implements graph.Evaluator.
func (g GatherND) Eval(in, out []*graph.Tensor) error {
	positions, err := g.positions(in[0], in[1])
	pick(out[0], in[0], positions)
	return err
}

// positions returns where in data each element of the slices lies.
func (g GatherND) positions(data, indices *graph.Tensor) (positions []int, err error) {
	last := len(indices.Shape) - 1
	layout, picks, depth := data.Layout(), exact[int64](indices), indices.Shape[last]
	for tuple, index := range indices.Shape[:last].Indices() {
		source := make([]int, len(data.Shape))
		copy(source, index[:g.BatchAxes])
		for i, pick := range picks[tuple*depth:][:depth] {
			if source[g.BatchAxes+i], err = indexAlong(pick, data.Shape, g.BatchAxes+i); err != nil {
				return nil, err
			}
		}
		for i := range data.Shape[g.BatchAxes+depth:].Size() {
			positions = append(positions, layout.Offset(source...)+i)
		}
	}
	return positions, nil
}
