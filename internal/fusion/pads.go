package fusion

import (
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/chain"
	"github.com/layoutopt/layoutopt/internal/extent"
	"github.com/layoutopt/layoutopt/opr"
)

// A pad is a Pad that a member can do itself: around its first input, as part of its window, or after
// the channels of an operand, by a step that extends it. Its node is the member's own copy.
type pad struct {
	*graph.Node
	padded read
	// host is the member's operator with the wider window.
	host graph.Op
}

func newPad(padded read, host graph.Op) *pad {
	given, out := padded.value.Producer, *padded.value
	out.Producer = nil
	return &pad{&graph.Node{Name: given.Name, Op: given.Op, Inputs: given.Inputs, Outputs: []*graph.Value{&out}, Origins: given.Origins}, padded, host}
}

// readBy returns a member's chain with p taken in, or else reading p's result.
func (p *pad) readBy(c chain.Chain, takes bool) chain.Chain {
	v := p.Outputs[0]
	if takes {
		v = p.Inputs[0]
	}
	if p.padded.first {
		return chain.New(v, c.Steps...)
	}
	c = c.Then()
	for i, s := range c.Steps {
		if s.Y == p.padded.value {
			c.Steps[i].Y, c.Steps[i].Extend = v, takes
		}
	}
	return c
}

// findPads gives r's members the Pads that they can take in.
func (r run) findPads() {
	if r == nil {
		return
	}
	head, shape := &r[0], r.out().Shape
	if host, ok := widerWindow(head.Node); ok {
		head.pads = []*pad{newPad(read{head.Node, head.X, true}, host)}
	}
	elementwise := chain.IsElementwise(head.Node)
	if other, ok := head.Swapped(); ok && elementwise && isWidened(head.X) && !isWidened(other.X) && other.X.Shape.Equal(shape) &&
		(other.X.Encoding == head.X.Encoding || chain.Is[opr.ElemwiseMultiType](head.Node)) {
		head.Chain = other
	}
	if elementwise && !head.X.Shape.Equal(shape) || !elementwise && !chain.Is[opr.Convolver](head.Node) {
		return
	}
	for i, m := range r {
		for _, y := range m.Operands() {
			if y.Shape.Equal(shape) && isWidened(y) {
				r[i].pads = append(r[i].pads, newPad(read{m.Node, y, false}, nil))
			}
		}
	}
}

// widerWindow returns a convolution or a pooling with the Pad before it as part of its window.
func widerWindow(n *graph.Node) (graph.Op, bool) {
	padded, out := n.Inputs[0], n.Outputs[0]
	p, ok := growingPad(padded)
	if !ok || !padded.Producer.Inputs[0].Shape[:formats.H].Equal(padded.Shape[:formats.H]) {
		return nil, false
	}
	x := padded.Producer.Inputs[0]
	widen := func(w *opr.Window) {
		for i, more := range slices.Concat(p.Before[formats.H:], p.After[formats.H:]) {
			w.Pad[i] = extent.Add(w.Pad[i], more)
		}
	}
	switch op := n.Op.(type) {
	case opr.ConvolutionBackwardData:
	case opr.Convolver:
		conv := op.Common()
		widen(&conv.Window)
		return chain.WithConv(op, conv), p.BorderValue == 0
	case opr.Pooling:
		counted := op.CountPad || op.Pad == [4]int{}
		widen(&op.Window)
		if op.Mode == opr.AveragePool {
			op.CountPad, ok = true, counted && p.BorderValue == 0
		} else {
			ok = p.BorderValue <= lowerBound(x) && alwaysCovers(op.Window, x.Shape, out.Shape)
		}
		// Pooling with Ceil drops a last window that starts in its own padding.
		types, err := op.Infer([]graph.Type{x.Type})
		return op, ok && !op.Global && err == nil && types[0].Shape.Equal(out.Shape)
	}
	return nil, false
}

// growingPad returns the Pad that makes an image, if it only adds a constant around another.
func growingPad(v *graph.Value) (opr.Pad, bool) {
	p, ok := chain.As[opr.Pad](v.Producer)
	return p, ok && len(v.Shape) == 4 && p.Border == opr.BorderConstant && v.Producer.Inputs[0].Shape.Size() > 0 &&
		min(slices.Min(p.Before), slices.Min(p.After)) >= 0
}

// lowerBound returns a number that no element of v is below.
func lowerBound(v *graph.Value) float32 {
	if v.IsQuantized() {
		least, _ := chain.Levels(v.Encoding)
		return least * v.Scale
	}
	if op, ok := chain.As[opr.Chained](v.Producer); ok && len(op.Chain()) > 0 && v.DType.IsFloat() {
		if low, high, ok := op.Chain()[len(op.Chain())-1].Bounds(); ok {
			return min(low, high)
		}
	}
	return float32(math.Inf(-1))
}

// alwaysCovers reports whether every position of w takes in an element of the input.
func alwaysCovers(w opr.Window, in, out formats.Shape) bool {
	for i, e := range in[formats.H:] {
		if extent.IsOpen(e) {
			if w.Dilation[i] > 1 || max(w.Pad[i], w.Pad[i+2]) >= w.Kernel[i] {
				return false
			}
			continue
		}
		last := (out[formats.H+i]-1)*w.Stride[i] - w.Pad[i]
		if w.Pad[i] > (w.Kernel[i]-1)*w.Dilation[i] || last >= e || w.Dilation[i] > e {
			return false
		}
	}
	return true
}

// isWidened reports whether v is another image with channels of zeros after it.
// One with a single channel would be laid out for broadcasting, so it does not count.
func isWidened(v *graph.Value) bool {
	p, ok := growingPad(v)
	return ok && p.BorderValue == 0 && slices.Max(p.Before) == 0 && slices.Equal(p.After, []int{0, p.After[formats.C], 0, 0}) &&
		v.Producer.Inputs[0].Shape[formats.C] > 1
}
