package opr

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
)

// Conv is what the four convolution operators have in common.
//
// On quantized data the sum and its bias are an int32. If Post only clamps and Output is
// quantized, that is converted to float32, multiplied once by input scale * weight scale /
// output scale, and rounded. Otherwise it is multiplied by input scale * weight scale, and
// goes through Post like any float.
type Conv struct {
	Window
	Filter
	Groups int
	Post   []PostOp
	// Output is the encoding of the result on quantized data: int8 or uint8 with a scale, or float32.
	Output graph.Encoding
}

// Convolver is any of the four convolution operators.
type Convolver interface {
	Chained
	// Common returns the attributes that all four have.
	Common() Conv
	// WithCommon returns the operator with other attributes. A Convolution becomes a ConvBias.
	WithCommon(c Conv) Convolver
}

// Common implements Convolver.
func (c Conv) Common() Conv { return c }

// Chain implements Chained.
func (c Conv) Chain() []PostOp { return c.Post }

func (c Conv) withPost(steps []PostOp) Conv {
	c.Post = steps
	return c
}

// Layout implements graph.LayoutRule.
func (Conv) Layout(f formats.OprFormat, in, out []graph.Type) (inputs, outputs []formats.Format, ok bool) {
	return chainLayout(f, in, out)
}

// RequantizesOnce reports whether a quantized sum reaches the output by one multiplication.
func (c Conv) RequantizesOnce() bool {
	return c.Output.IsQuantized() && !slices.ContainsFunc(c.Post, func(p PostOp) bool {
		_, _, clamps := p.Bounds()
		return !clamps
	})
}

// Multiplier returns what one channel's int32 sum is multiplied by, given the input's scale.
func (c Conv) Multiplier(inputScale float32, channel int) float32 {
	m := inputScale * c.Scale(channel)
	if c.RequantizesOnce() {
		m /= c.Output.Scale
	}
	return m
}

func (c Conv) validate(in []graph.Type, forward bool) error {
	if err := wantImageOrVolume(in); err != nil {
		return err
	}
	isMatrix := forward && c.Groups == 1 && c.Kernel == [2]int{1, 1} && !c.IsVolume() && !in[0].IsQuantized()
	return cmp.Or(wantAtLeast("groups", 1, c.Groups), c.fits(in[0].Shape), c.validateWeight(in[0].Encoding, c.Taps(), isMatrix))
}

// result checks what depends on the output's shape, and returns its type.
func (c Conv) result(in []graph.Type, shape formats.Shape) ([]graph.Type, error) {
	x := in[0].Encoding
	if err := cmp.Or(c.validateChannels(x, shape[formats.C]), checkEpilogue(c.Post, shape, in)); err != nil {
		return nil, err
	}
	switch {
	case c.Output == graph.Encoding{} && !x.IsQuantized():
		return one(x, shape)
	case !x.IsQuantized() || wantReal(graph.Type{Encoding: c.Output}) != nil:
		return nil, fmt.Errorf("it cannot turn %v into %v", x, c.Output)
	}
	return one(c.Output, shape)
}

func (c Conv) inferForward(in []graph.Type) ([]graph.Type, error) {
	if err := c.validate(in, true); err != nil {
		return nil, err
	}
	x, w := in[0].Shape, c.Weight.Shape
	if w[0]%c.Groups != 0 || x[formats.C]%c.Groups != 0 || w[1] != x[formats.C]/c.Groups {
		return nil, fmt.Errorf("a weight of %v does not fit %d input channels in %d groups", w, x[formats.C], c.Groups)
	}
	shape, err := c.slide(x, w[0], false)
	if err != nil {
		return nil, err
	}
	return c.result(in, shape)
}

// work counts one multiply-add for each weight at each pixel of the small side: the one that is not strided over.
func (c Conv) work(small, out graph.Type) float64 {
	pixels := withChannels(small.Shape, 1).Size()
	return 2*float64(pixels)*float64(c.Weight.Shape.Size()) + chainWork(c.Post, out)
}
