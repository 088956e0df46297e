package task

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/raw"
)

// Conv is a convolution of In[0], or the transpose of one.
//
// On bytes it sums (x - In[0].Zero) * (weight - Zero(channel)) and the bias as an int32,
// and gives that as a float32 times Multiplier(channel).
type Conv struct {
	Window
	Depth Slide
	Filter
}

// Planes returns the taps along the depth, which are 1 if there is none.
func (c Conv) Planes() int { return max(c.Depth.Kernel, 1) }

// Rows returns the kernel rows of all the planes. A Filter numbers them in one run.
func (c Conv) Rows() int { return c.Planes() * c.Window[0].Kernel }

// Taps returns those of all the planes.
func (c Conv) Taps() int { return c.Planes() * c.Window.Taps() }

func (c Conv) depth() Slide     { return c.Depth }
func (Conv) sources() int       { return 1 }
func (Conv) divisible(int) bool { return true }

func (c Conv) needs(t Task, _ int, b Box) Box {
	if !c.Channelwise() {
		b[C] = Span{To: t.In[0].Shape[C]}
	}
	return c.reach(c.Depth, &t.In[0], b)
}

func (c Conv) sign(_ *Task, s *signature) {
	s.note('c', c.Groups, bit(c.Narrow), bit(c.Picks))
	s.noteWindow(c.Window, c.Depth)
}

func (c Conv) tile(out, in Box) Op {
	c.Window, c.Depth = c.shifted(out, in), c.Depth.shifted(out[N].From, in[N].From)
	return c
}

// Integers reports whether the task is a quantized convolution.
func (t *Task) Integers() bool {
	op, convolves := t.Op.(Conv)
	return convolves && op.WeightType.IsByte()
}

// Requantized returns a quantized convolution with its multipliers as its first post-op. place
// returns the operand that holds them, given the float32 of each channel.
func (t Task) Requantized(place func(multipliers []float32) View) Task {
	t.Post = slices.Concat([]PostOp{{Func: "mul", Operand: len(t.In)}}, t.Post)
	t.In = append(slices.Clip(t.In), place(t.Op.(Conv).Multipliers()))
	return t
}

// Filter holds a convolution's constants. A channel is an output channel of the whole task, not of a tile.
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
	// Picks says that float weights are all whole numbers, or only pick inputs. The plain sum is then
	// exact on whole numbers, which a model may count on, so no fast algorithm may take its place.
	Picks bool
}

// Channelwise reports whether each output channel reads the input channel of the same number alone.
func (f Filter) Channelwise() bool { return f.Groups == f.Inputs && f.Groups == f.Outputs }

// Reads returns the input channels that a span of output channels reads.
func (f Filter) Reads(outputs Span) Span {
	in, out := f.Inputs/f.Groups, f.Outputs/f.Groups
	return Span{outputs.From / out * in, CeilDiv(outputs.To, out) * in}
}

// Multipliers returns the Multiplier of each channel.
func (f Filter) Multipliers() []float32 {
	return lists.Of(f.Outputs, f.Multiplier)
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
