package opr

import (
	"fmt"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/extent"
)

// Split cuts its input along an axis into one output for each size.
type Split struct {
	Axis  int
	Sizes []int
}

func init() { list(Split{Axis: formats.C}) }

// Kind implements graph.Op.
func (Split) Kind() string { return "Split" }

// Infer implements graph.Op.
func (s Split) Infer(in []graph.Type) ([]graph.Type, error) {
	if err := wantInputsAndAxis(in, 1, s.Axis); err != nil {
		return nil, err
	}
	var out []graph.Type
	left := in[0].Shape[s.Axis]
	for _, size := range s.Sizes {
		if size < 0 || extent.Above(size, left) {
			break
		}
		out, left = append(out, in[0].Reshaped(SliceAlong(in[0].Shape, s.Axis, 0, size).Size...)), extent.Sub(left, size)
	}
	if left != 0 || len(out) != len(s.Sizes) || len(out) == 0 {
		return nil, fmt.Errorf("sizes %v do not add up to axis %d of %v", s.Sizes, s.Axis, in[0].Shape)
	}
	return out, nil
}

// Slices returns the operator that gives each output, from an input of that shape.
func (s Split) Slices(in formats.Shape) []Slice {
	parts, start := make([]Slice, len(s.Sizes)), 0
	for i, size := range s.Sizes {
		parts[i], start = SliceAlong(in, s.Axis, start, size), extent.Add(start, size)
	}
	return parts
}

// Eval implements graph.Evaluator.
func (s Split) Eval(in, out []*graph.Tensor) error {
	for i, part := range s.Slices(in[0].Shape) {
		if err := part.Eval(in, out[i:]); err != nil {
			return err
		}
	}
	return nil
}
