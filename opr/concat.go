package opr

import (
	"fmt"
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/extent"
)

// Concat joins its inputs along an axis. They must have one encoding.
type Concat struct {
	Axis int
}

func init() { list(Concat{Axis: formats.C}) }

// Kind implements graph.Op.
func (Concat) Kind() string { return "Concat" }

// Infer implements graph.Op.
func (c Concat) Infer(in []graph.Type) ([]graph.Type, error) {
	shape, err := joined(in, c.Axis)
	if err != nil {
		return nil, err
	}
	return one(in[0].Encoding, shape)
}

// joined returns the shape of the inputs laid end to end along an axis.
func joined(in []graph.Type, axis int) (formats.Shape, error) {
	if len(in) == 0 {
		return nil, wantInputs(in, 1)
	}
	if err := wantAxes(in[0].Shape, axis); err != nil {
		return nil, err
	}
	shape, across := slices.Clone(in[0].Shape), collapsed(in[0].Shape, []int{axis})
	for _, t := range in[1:] {
		if t.Encoding != in[0].Encoding || len(t.Shape) != len(shape) || !collapsed(t.Shape, []int{axis}).Equal(across) {
			return nil, fmt.Errorf("it cannot join %v %v and %v %v along axis %d", in[0].Encoding, in[0].Shape, t.Encoding, t.Shape, axis)
		}
		if !extent.AnyOpen(t.Shape[axis], shape[axis]) && t.Shape[axis] > math.MaxInt32-shape[axis] {
			return nil, errTooLarge
		}
		shape[axis] = extent.Add(shape[axis], t.Shape[axis])
	}
	return shape, nil
}

// IndexMap implements Mover.
func (c Concat) IndexMap([]graph.Type) IndexMap {
	return along(c.Axis, func(i int) int { return i })
}

// Eval implements graph.Evaluator.
func (c Concat) Eval(in, out []*graph.Tensor) error { return evalMove(c, in, out) }

// Permuted implements Permutable.
func (c Concat) Permuted(perm []int) graph.Op { return Concat{slices.Index(perm, c.Axis)} }
