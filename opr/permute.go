package opr

import (
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
)

// Permutable is an operator that gives no axis a meaning of its own, so a Transpose can pass through it.
type Permutable interface {
	graph.Op
	// Permuted returns the operator that takes the inputs transposed by perm to the result
	// transposed by perm. The inputs must all have perm's rank, and no step may Extend.
	Permuted(perm []int) graph.Op
}

// permuted reorders an attribute that has an entry for each axis, or none.
func permuted[T int | float32](values []T, perm []int) []T {
	if len(values) == 0 {
		return values
	}
	return lists.Pick(values, perm)
}

// permutedAxes returns where perm takes each axis.
func permutedAxes(axes, perm []int) []int {
	out := lists.Map(axes, func(axis int) int { return slices.Index(perm, axis) })
	slices.Sort(out)
	return out
}

func permutedChain(steps []PostOp, perm []int) []PostOp {
	steps = slices.Clone(steps)
	for i, p := range steps {
		if p.Value == nil || len(p.Value.Shape) == 0 {
			continue
		}
		shape := append(slices.Repeat([]int{1}, len(perm)-len(p.Value.Shape)), p.Value.Shape...)
		steps[i].Value = graph.NewTensor(p.Value.Reshaped(permuted(shape, perm)...))
		Transpose{perm}.move(&graph.Tensor{Type: p.Value.Reshaped(shape...), Data: p.Value.Data}, steps[i].Value)
	}
	return steps
}
