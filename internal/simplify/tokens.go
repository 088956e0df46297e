package simplify

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/chain"
	"github.com/layoutopt/layoutopt/opr"
)

// hoistAboveTokens moves elementwise work and normalization from a sequence of tokens to the image
// whose pixels they are. A transformer's activations and residual sums can then join its products.
//
//	Add(Reshape(Transpose(conv)), y)  =>  Reshape(Transpose(Add(conv, Transpose(Reshape(y)))))
func hoistAboveTokens(e *editor) {
	// images holds what convolutions give, and what has been made of that pixel by pixel.
	images := map[*graph.Value]bool{}
	imageOf := func(v *graph.Value) (*graph.Value, bool) {
		w := viewOf(v, maxMovers, nil)
		if w.base == v || !images[w.base] || w.offset != 0 || w.base.Shape.Size() != v.Shape.Size() || len(v.Shape) == 0 {
			return nil, false
		}
		channelsLast := wholeView(w.base).permuted(0, 2, 3, 1)
		w, ok := w.reshaped(channelsLast.shape...)
		return w.base, ok && w.hasStrides(channelsLast.strides...) && lastExtent(v.Shape) == w.base.Shape[formats.C]
	}
	e.sweep(func(e *editor, n *graph.Node) {
		y := result(n)
		norm, normalizes := n.Op.(opr.Normalize)
		if !chain.Is[opr.Elemwise](n) && !normalizes || !all(n.Inputs, isFloat32) {
			images[y] = chain.Is[opr.Convolver](n) && isFloat32(y)
			return
		}
		images[y] = len(y.Shape) == 4 && images[n.Inputs[0]]
		if images[y] || normalizes && !slices.Equal(norm.Axes, []int{len(y.Shape) - 1}) {
			return
		}
		for _, x := range n.Inputs {
			if image, ok := imageOf(x); ok && x.Shape.Equal(y.Shape) {
				hoisted := e.hoistToImage(n, image.Shape)
				if hoisted != nil {
					images[hoisted] = true
				}
				return
			}
		}
	})
}

// hoistToImage has n work on images of a shape, and returns its result as one. It returns nil if
// an operand is neither the same for every token nor whole.
func (e *editor) hoistToImage(n *graph.Node, shape formats.Shape) *graph.Value {
	c, tokens, channelsLast := chain.Of(n), result(n).Shape, lists.Pick(shape, []int{0, 2, 3, 1})
	if !all(n.Inputs, func(v *graph.Value) bool { return v.Shape.Equal(tokens) }) || slices.ContainsFunc(c.Steps, func(s chain.Step) bool {
		return s.Extend || s.Value != nil && s.Value.Shape.Size() > 1 && s.Value.Shape.Size() != lastExtent(s.Value.Shape)
	}) {
		return nil
	}
	asImage := map[*graph.Value]*graph.Value{}
	for _, v := range n.Inputs {
		asImage[v] = e.transpose(e.reshape(v, channelsLast...), 0, 3, 1, 2)
	}
	c.X = asImage[c.X]
	for i, s := range c.Steps {
		c.Steps[i].Y = asImage[s.Y]
		if s.Value != nil && s.Value.Shape.Size() > 1 {
			c.Steps[i].Value = reshaped(s.Value, 1, s.Value.Shape.Size(), 1, 1)
		}
	}
	op := n.Op.(opr.Chained)
	if norm, ok := op.(opr.Normalize); ok {
		norm.Axes = []int{formats.C}
		op = norm
	}
	image := e.addChain(n.Name+"/image", op, c)
	swapNames(n, image.Producer)
	e.set(n, opr.Reshape{Shape: tokens}, e.transpose(image, 0, 2, 3, 1))
	return image
}

// sinkRegrouping has work on single pixels take them in the rows that they come in, so that a
// Reshape into other rows parts no two nodes that could fuse.
//
//	conv1x1(Reshape(x))  =>  Reshape(conv1x1(x))
func sinkRegrouping(e *editor, n *graph.Node) {
	conv, convolves := forward(n)
	norm, normalizes := n.Op.(opr.Normalize)
	byPixel := chain.Is[opr.Elemwise](n) || convolves && conv.Window == pointwiseWindow || normalizes && slices.Equal(norm.Axes, []int{formats.C})
	if !byPixel {
		return
	}
	c, y := chain.Of(n), result(n)
	if !isRegrouped(c.X) || !all(c.Steps, chain.Step.PerChannel) {
		return
	}
	plane := source(c.X).Shape[formats.H:]
	fits := func(v *graph.Value) bool {
		return v == c.X || isRegrouped(v) && source(v).Shape[formats.H:].Equal(plane) && v.Shape[formats.H:].Equal(y.Shape[formats.H:])
	}
	if len(y.Shape) != 4 || !c.X.Shape[formats.H:].Equal(y.Shape[formats.H:]) || !all(n.Inputs, fits) {
		return
	}
	for i, s := range c.Steps {
		if s.Y != nil {
			c.Steps[i].Y = source(s.Y)
		}
	}
	c.X = source(c.X)
	e.wrap(n, opr.Reshape{Shape: y.Shape}, e.addChain(n.Name+"/regrouped", n.Op.(opr.Chained), c))
}

// isRegrouped reports whether v is an image whose pixels have been put into other rows.
func isRegrouped(v *graph.Value) bool {
	return chain.Is[opr.Reshape](v.Producer) && len(v.Shape) == 4 && len(source(v).Shape) == 4 && source(v).Shape[:formats.H].Equal(v.Shape[:formats.H])
}
