package opr

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/extent"
)

// Slice takes Size elements along each axis, from Start, every Step. A step may be negative.
type Slice struct {
	Start, Step, Size []int
}

// SliceAlong returns the Slice that takes a run of one axis from an input of that shape.
func SliceAlong(in formats.Shape, axis, start, size int) Slice {
	s := Slice{Start: make([]int, len(in)), Step: slices.Repeat([]int{1}, len(in)), Size: slices.Clone(in)}
	s.Start[axis], s.Size[axis] = start, size
	return s
}

func init() { list(Slice{}) }

// Kind implements graph.Op.
func (Slice) Kind() string { return "Slice" }

// Infer implements graph.Op.
func (s Slice) Infer(in []graph.Type) ([]graph.Type, error) {
	if err := wantInputs(in, 1); err != nil {
		return nil, err
	}
	x := in[0].Shape
	if err := cmp.Or(
		wantPerAxis("start", s.Start, x), wantPerAxis("step", s.Step, x), wantPerAxis("size", s.Size, x),
		wantAtLeast("step", -maxAttribute, s.Step...), formats.Shape(s.Size).Validate(),
	); err != nil {
		return nil, err
	}
	for axis, e := range x {
		if extent.AnyOpen(s.Start[axis], s.Size[axis]) {
			continue
		}
		first := int64(s.Start[axis])
		last := first + int64(s.Size[axis]-1)*int64(s.Step[axis])
		if s.Size[axis] > 0 && (min(first, last) < 0 || max(first, last) >= int64(e)) {
			return nil, fmt.Errorf("indices %d to %d are outside axis %d of %v", first, last, axis, x)
		}
	}
	return one(in[0].Encoding, s.Size)
}

// IndexMap implements Mover.
func (s Slice) IndexMap([]graph.Type) IndexMap {
	return IndexMap{Index: func(axis, i int) int { return s.Start[axis] + i*s.Step[axis] }}
}

// Eval implements graph.Evaluator.
func (s Slice) Eval(in, out []*graph.Tensor) error { return evalMove(s, in, out) }

// Permuted implements Permutable.
func (s Slice) Permuted(perm []int) graph.Op {
	return Slice{permuted(s.Start, perm), permuted(s.Step, perm), permuted(s.Size, perm)}
}
