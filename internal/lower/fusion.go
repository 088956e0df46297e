package lower

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
)

// ReadsRows reports whether op's kernels can take its first input a few rows at a time.
func ReadsRows(op graph.Op) bool { return ruleOf(op).readsRows }

// WritesRows reports whether op's kernels can give its output a few rows at a time.
func WritesRows(op graph.Op) bool { return ruleOf(op).writesRows }

// PerImage reports whether a node's tasks can take a batch one image at a time.
func PerImage(n *graph.Node) bool {
	if len(n.Outputs) != 1 || len(n.Outputs[0].Shape) != 4 {
		return false
	}
	return ruleOf(n.Op).perImage && !slices.ContainsFunc(n.Inputs, func(v *graph.Value) bool {
		return len(v.Shape) != 4 || v.Shape[formats.N] != n.Outputs[0].Shape[formats.N]
	})
}
