package opr

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
)

// Filter holds a convolution's weights, in PyTorch's order. Only Weight is always there.
//
// On floats, Weight and Bias are float32. On quantized data, Weight is int8 or uint8, and Bias
// is int32 in units of the input's scale times the weight's. WeightScale (float32) and
// WeightZero (int32) then have one element, or one for each output channel.
type Filter struct {
	Weight, Bias            *graph.Tensor
	WeightScale, WeightZero *graph.Tensor
}

// InputMajor is the one other format that a Weight can have: that of a MatMul's matrix. It is only
// for a float32 1x1 convolution in one group, and only gopt.Options.KeepMatrices brings it about.
const InputMajor formats.Format = "CNHW"

// Scale returns the scale of one output channel's quantized weights.
func (f Filter) Scale(channel int) float32 {
	scales := graph.Elements[float32](f.WeightScale)
	return scales[channel%len(scales)]
}

// Zero returns the zero point of one output channel's weights.
func (f Filter) Zero(channel int) int32 {
	if f.WeightZero == nil {
		return 0
	}
	zeros := graph.Elements[int32](f.WeightZero)
	return zeros[channel%len(zeros)]
}

func (f Filter) validateWeight(x graph.Encoding, kernel formats.Shape, isMatrix bool) error {
	dtypes := []formats.DType{formats.Float32}
	if x.IsQuantized() {
		dtypes = []formats.DType{formats.Int8, formats.Uint8}
	}
	weight := f.Weight
	if weight != nil && weight.Format == InputMajor && isMatrix {
		weight = &graph.Tensor{Type: weight.In(formats.NCHW), Data: weight.Data}
	}
	if err := wantStored("weight", weight, dtypes...); err != nil {
		return err
	}
	s := f.Weight.Shape
	if len(s) < 4 || s.Size() == 0 || !s[2:].Equal(kernel) {
		return fmt.Errorf("the weight is %v, want two axes of channels and then %v", s, kernel)
	}
	return nil
}

func (f Filter) validateChannels(x graph.Encoding, channels int) error {
	if !x.IsQuantized() {
		if f.WeightScale != nil || f.WeightZero != nil {
			return errors.New("float weights cannot have a scale or a zero point")
		}
		return wantVector("bias", f.Bias, formats.Float32, channels, channels)
	}
	if err := cmp.Or(
		wantStored("weight scale", f.WeightScale),
		wantVector("bias", f.Bias, formats.Int32, channels, channels),
		wantVector("weight scale", f.WeightScale, formats.Float32, channels, 1),
		wantVector("weight zero point", f.WeightZero, formats.Int32, channels, 1),
	); err != nil {
		return err
	}
	low, high := f.Weight.DType.Range()
	for c := range channels {
		s := f.Scale(c)
		if !(s > 0) || s > math.MaxFloat32 {
			return fmt.Errorf("weight scale %v is not a positive number", s)
		}
		z := float64(f.Zero(c))
		if z < low || z > high {
			return fmt.Errorf("weight zero point %v is outside the range of %v", z, f.Weight.DType)
		}
	}
	return nil
}

// wantVector checks that t is absent, or holds n or m elements.
func wantVector(what string, t *graph.Tensor, d formats.DType, n, m int) error {
	if t == nil {
		return nil
	}
	if err := wantStored(what, t, d); err != nil {
		return err
	}
	size := t.Shape.Size()
	if len(t.Shape) > 1 || size != n && size != m {
		return fmt.Errorf("the %s is %v, want %d elements", what, t.Shape, n)
	}
	return nil
}
