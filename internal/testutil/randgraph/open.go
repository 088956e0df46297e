package randgraph

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/extent"
	"github.com/layoutopt/layoutopt/opr"
)

// Open returns as much of g as still makes sense when its first input has that shape, in which some extents are
// open. The other inputs become constants. It can be bound to any size that is at least g's own.
func Open(g *graph.Graph, shape formats.Shape) *graph.Graph {
	open, first := &graph.Graph{Name: g.Name}, g.Inputs[0]
	images := map[*graph.Value]*graph.Value{first.Value: open.AddInput(first.Name, first.Value.Reshaped(shape...))}
	for _, port := range g.Inputs[1:] {
		n, _ := open.Add(port.Name, opr.Constant{Value: Inputs(g, 0)[port.Name]}) // which cannot fail
		images[port.Value] = n.Outputs[0]
	}
	for _, n := range g.Nodes {
		in := lists.Lookup(images, n.Inputs)
		if slices.Contains(in, nil) {
			continue
		}
		for _, op := range stretched(n, in) {
			if image, err := open.Add(n.Name, op, in...); err == nil {
				for i, v := range n.Outputs {
					images[v] = image.Outputs[i]
				}
				break
			}
		}
	}
	uses := open.Uses()
	for _, n := range open.Nodes {
		if len(n.Inputs) > 0 && len(uses[n.Outputs[0]]) == 0 {
			open.AddOutput(n.Outputs[0])
		}
	}
	if len(open.Outputs) == 0 {
		open.AddOutput(open.Inputs[0].Value)
	}
	open.Prune()
	return open
}

// stretched returns what may stand for n's operator on inputs of other shapes.
func stretched(n *graph.Node, in []*graph.Value) (ops []graph.Op) {
	if len(in) == 0 {
		return []graph.Op{n.Op}
	}
	fixed, open, size := n.Inputs[0].Shape, in[0].Shape, slices.Clone(n.Outputs[0].Shape)
	switch op := n.Op.(type) {
	case opr.Reshape:
		for _, shape := range regrouped(size, fixed, open) {
			ops = append(ops, opr.Reshape{Shape: shape})
		}
		return ops
	case opr.Slice:
		for axis := range size {
			size[axis] = extent.Add(size[axis], extent.FloorDiv(extent.Sub(open[axis], fixed[axis]), max(op.Step[axis], 1)))
			if op.Step[axis] < 0 {
				size[axis] = op.Size[axis]
			}
		}
		op.Size = size
		return []graph.Op{op}
	case opr.Resize:
		for axis := range size {
			size[axis] = extent.Add(size[axis], extent.Mul(extent.Sub(open[axis], fixed[axis]), max(size[axis]/fixed[axis], 1)))
		}
		op.Size, op.Factors = size, nil
		return []graph.Op{op}
	}
	return []graph.Op{n.Op}
}

// regrouped returns each shape that comes of putting, for extents that are products of neighbours in fixed, the same products in open.
func regrouped(shape, fixed, open formats.Shape) (all []formats.Shape) {
	if len(shape) == 0 {
		return []formats.Shape{{}}
	}
	var choices []int
	for from := range fixed {
		for to := from + 1; to <= len(fixed); to++ {
			if fixed[from:to].Size() == shape[0] && open[from:to].IsOpen() {
				choices = append(choices, open[from:to].Size())
			}
		}
	}
	for _, rest := range regrouped(shape[1:], fixed, open) {
		for _, e := range append(choices, shape[0]) {
			all = append(all, append(formats.Shape{e}, rest...))
		}
	}
	return all
}
