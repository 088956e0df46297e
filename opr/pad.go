package opr

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/sample"
	"github.com/layoutopt/layoutopt/internal/extent"
)

// Pad adds elements before and after each axis. A negative count takes them away.
type Pad struct {
	Before, After []int
	Border        Border
	// BorderValue is the number that BorderConstant fills with.
	BorderValue float32
}

func init() { list(Pad{Border: BorderConstant}) }

// Kind implements graph.Op.
func (Pad) Kind() string { return "Pad" }

// Infer implements graph.Op.
func (p Pad) Infer(in []graph.Type) ([]graph.Type, error) {
	if err := wantInputs(in, 1); err != nil {
		return nil, err
	}
	shape := slices.Clone(in[0].Shape)
	if err := cmp.Or(
		wantPerAxis("before", p.Before, shape), wantPerAxis("after", p.After, shape), p.Border.validate(),
		wantAtLeast("pad", -maxAttribute, slices.Concat(p.Before, p.After)...),
	); err != nil {
		return nil, err
	}
	for axis := range shape {
		shape[axis] = extent.Add(shape[axis], extent.Add(p.Before[axis], p.After[axis]))
		kept := p.kept(in[0].Shape, axis)
		if kept < 0 || kept == 0 && shape[axis] > 0 && p.Border != BorderConstant {
			return nil, fmt.Errorf("nothing of axis %d of %v is left to pad", axis, in[0].Shape)
		}
	}
	return one(in[0].Encoding, shape)
}

func (p Pad) kept(in formats.Shape, axis int) int {
	return extent.Add(in[axis], min(p.Before[axis], 0)+min(p.After[axis], 0))
}

// IndexMap implements Mover.
func (p Pad) IndexMap(in []graph.Type) IndexMap {
	fill := float64(p.BorderValue)
	if in[0].IsQuantized() {
		fill = level(p.BorderValue/in[0].Scale, in[0].Encoding)
	}
	return IndexMap{Fill: fill, Index: func(axis, i int) int {
		i = sample.Border(p.Border).Index(i-max(p.Before[axis], 0), p.kept(in[0].Shape, axis))
		if i < 0 {
			return -1
		}
		return i - min(p.Before[axis], 0)
	}}
}

// Eval implements graph.Evaluator.
func (p Pad) Eval(in, out []*graph.Tensor) error { return evalMove(p, in, out) }

// Permuted implements Permutable.
func (p Pad) Permuted(perm []int) graph.Op {
	p.Before, p.After = permuted(p.Before, perm), permuted(p.After, perm)
	return p
}
