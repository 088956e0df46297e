package opr

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/extent"
)

// TopK gives the int64 indices of the K greatest elements along an axis, the greatest first.
// Of equal elements the earlier comes first, and NaN is greater than any number.
// A [GatherElements] with those indices gives the elements.
type TopK struct {
	Axis, K int
	// Smallest gives the least elements instead, the least first.
	Smallest bool
}

func init() { list(TopK{}) }

// Kind implements graph.Op.
func (TopK) Kind() string { return "TopK" }

// Infer implements graph.Op.
func (t TopK) Infer(in []graph.Type) ([]graph.Type, error) {
	if err := wantInputsAndAxis(in, 1, t.Axis); err != nil {
		return nil, err
	}
	shape := slices.Clone(in[0].Shape)
	if t.K < 0 || extent.Above(t.K, shape[t.Axis]) {
		return nil, fmt.Errorf("axis %d of %v does not have %d elements", t.Axis, shape, t.K)
	}
	shape[t.Axis] = t.K
	return one(graph.Encoding{DType: formats.Int64}, shape)
}

// Layout implements graph.LayoutRule.
func (TopK) Layout(f formats.OprFormat, in, out []graph.Type) (inputs, outputs []formats.Format, ok bool) {
	return rowMajorLayout(f, in, out)
}

// Work implements graph.WorkCounter.
func (TopK) Work(in, _ []graph.Type) float64 { return float64(in[0].Shape.Size()) }

// Eval implements graph.Evaluator.
func (t TopK) Eval(in, out []*graph.Tensor) error {
	if out[0].Shape.Size() == 0 {
		return nil
	}
	byClass(in[0].DType, rank[float64], rank[int64], rank[uint64])(t, in[0], out[0])
	return nil
}

func rank[T wide](t TopK, in, out *graph.Tensor) {
	x, sources := exact[T](in), fibres(in.Shape, []int{t.Axis})
	for f, targets := range fibres(out.Shape, []int{t.Axis}) {
		order := lists.Count(len(sources[f]))
		slices.SortStableFunc(order, func(i, j int) int {
			a, b := x[sources[f][i]], x[sources[f][j]]
			if t.Smallest {
				a, b = b, a
			}
			if in.DType.IsFloat() {
				return cmp.Compare(-a, -b) // which puts NaN first
			}
			return cmp.Compare(b, a)
		})
		for i, position := range targets {
			graph.Elements[int64](out)[position] = int64(order[i])
		}
	}
}
