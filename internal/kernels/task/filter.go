package task

import (
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/raw"
)

// Filter holds a convolution's constants. A channel is an output channel of the uncut task.
type Filter struct {
	Groups, Inputs, Outputs int
	// Weights has WeightType elements, and WeightAt returns which one joins an output channel
	// to an input channel of its group at a tap. It is linear in all but the output.
	Weights    []byte
	WeightType formats.DType
	WeightAt   func(output, input, ky, kx int) int
	// Bias is nil, or float32 or int32 for each channel.
	Bias       []byte
	Zero       func(channel int) int32
	Multiplier func(channel int) float32
	// Narrow says that every weight less its zero point fits an int8.
	Narrow bool
}

// Channelwise reports whether each output channel reads the input channel of the same number alone.
func (f Filter) Channelwise() bool { return f.Groups == f.Inputs && f.Groups == f.Outputs }

// Reads returns the input channels that a span of output channels reads.
func (f Filter) Reads(outputs Span) Span {
	in, out := f.Inputs/f.Groups, f.Outputs/f.Groups
	return Span{outputs.From / out * in, CeilDiv(outputs.To, out) * in}
}

// Integer returns element i of quantized Weights, less a zero point.
func (f *Filter) Integer(i int, zero int32) int32 {
	if f.WeightType == formats.Int8 {
		return int32(int8(f.Weights[i])) - zero
	}
	return int32(f.Weights[i]) - zero
}

// BiasBits returns the 32 bits of one channel's bias.
func (f *Filter) BiasBits(channel int) uint32 {
	if len(f.Bias) == 0 {
		return 0
	}
	return raw.Slice[uint32](f.Bias)[channel]
}
