package opr

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/raw"
)

// PostOp is one step of an elementwise chain. Its first operand, x, is the result so far.
// A binary step takes y from Input or from Value, broadcast to the result's shape.
type PostOp struct {
	Mode Mode
	// Input is the index of one of the node's inputs after the first, or 0 for none.
	Input int
	Value *graph.Tensor
	// Reverse swaps x and y.
	Reverse bool
	// Extend lets Input have fewer channels than the result. The rest read as zero.
	Extend      bool
	Alpha, Beta float32
}

// Chained is an operator that ends in a chain of post-ops, which kernels apply in registers.
type Chained interface {
	graph.Op
	// Chain returns the steps in order. The caller must not change them.
	Chain() []PostOp
	// WithChain returns the operator with other steps.
	WithChain(steps []PostOp) Chained
}

// Activation returns a step of one operand, with the customary Alpha and Beta.
func Activation(m Mode) PostOp {
	inf := float32(math.Inf(1))
	p := map[Mode]PostOp{
		Clip:        {Alpha: -inf, Beta: inf},
		LeakyReLU:   {Alpha: 0.01},
		HardSigmoid: {Alpha: 1.0 / 6, Beta: 0.5},
		ELU:         {Alpha: 1},
	}[m]
	p.Mode = m
	return p
}

// Bounds returns the range that p clamps to, or false if it does something else.
func (p PostOp) Bounds() (low, high float32, ok bool) {
	switch p.Mode {
	case ReLU:
		return 0, float32(math.Inf(1)), true
	case ReLU6:
		return 0, 6, true
	default:
		return p.Alpha, p.Beta, p.Mode == Clip
	}
}

func (p PostOp) scalesBy(factor float32) bool {
	return p.Mode == Mul && p.Value != nil && p.Value.Shape.Size() == 1 && graph.Elements[float32](p.Value)[0] == factor
}

// operand returns the shape of y, as it is read when the result so far has shape x.
func (p PostOp) operand(x formats.Shape, in []graph.Type) (formats.Shape, error) {
	if _, ok := functions[p.Mode]; !ok {
		return nil, wantOneOf("mode", p.Mode, Modes()...)
	}
	switch {
	case p.Alpha != p.Alpha || p.Beta != p.Beta:
		return nil, errors.New("alpha or beta is not a number")
	case !p.Mode.IsBinary() && (p.Input != 0 || p.Value != nil || p.Reverse || p.Extend):
		return nil, errors.New("it takes no second operand")
	case !p.Mode.IsBinary():
		return nil, nil
	case p.Value != nil && (p.Input != 0 || p.Extend):
		return nil, errors.New("it has both an input and a value")
	case p.Value != nil:
		return p.Value.Shape, wantStored("value", p.Value, formats.Float32)
	case p.Input < 1 || p.Input >= len(in):
		return nil, errors.New("its second operand is missing")
	}
	y := in[p.Input].Shape
	if !p.Extend {
		return y, nil
	}
	if len(x) != 4 || len(y) != 4 || y[formats.C] > x[formats.C] || !withChannels(y, x[formats.C]).Equal(x) {
		return nil, fmt.Errorf("more channels do not extend %v to %v", y, x)
	}
	return x, nil
}

func withChannels(shape formats.Shape, channels int) formats.Shape {
	return slices.Concat(formats.Shape{shape[formats.N], channels}, shape[formats.H:])
}

// inferChain returns the shape that steps give to a first operand of that shape.
// They must use every input after the first.
func inferChain(steps []PostOp, shape formats.Shape, in []graph.Type) (formats.Shape, error) {
	for _, p := range steps {
		y, err := p.operand(shape, in)
		if err == nil {
			shape, err = broadcast(shape, y)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", p.Mode, err)
		}
	}
	for i := 1; i < len(in); i++ {
		if !slices.ContainsFunc(steps, func(p PostOp) bool { return p.Input == i }) {
			return nil, fmt.Errorf("it has %d inputs, but no use for input %d", len(in), i)
		}
	}
	return shape, shape.Validate()
}

// checkEpilogue checks steps that follow an operator's own work, and so cannot grow its result.
func checkEpilogue(steps []PostOp, shape formats.Shape, in []graph.Type) error {
	if err := shape.Validate(); err != nil {
		return err
	}
	grown, err := inferChain(steps, shape, in)
	if err != nil {
		return err
	}
	if !grown.Equal(shape) {
		return fmt.Errorf("its post-ops would grow the result from %v to %v", shape, grown)
	}
	for _, t := range in[1:] {
		if err := wantReal(t); err != nil {
			return err
		}
	}
	return nil
}

// chainLayout is the layout rule of an operator whose inputs after the first are post-ops' operands.
// One that is the same for every channel gains nothing from a format, and stays row-major.
func chainLayout(f formats.OprFormat, in, out []graph.Type) (inputs, outputs []formats.Format, ok bool) {
	inputs = []formats.Format{f.In}
	for _, t := range in[1:] {
		inputs = append(inputs, operandFormat(f.Out, t.Shape, out[0].Shape))
	}
	return inputs, []formats.Format{f.Out}, true
}

func operandFormat(f formats.Format, operand, result formats.Shape) formats.Format {
	if len(operand) != f.Rank() || len(result) != f.Rank() || operand[formats.C] == 1 && result[formats.C] != 1 {
		return formats.NCHW
	}
	return f
}

func chainWork(steps []PostOp, out graph.Type) float64 {
	work := 0.0
	for _, p := range steps {
		work += functions[p.Mode].work
	}
	return work * float64(out.Shape.Size())
}

// evalChain applies steps to values, which have out's shape, and stores the result.
func evalChain(steps []PostOp, values []float64, in []*graph.Tensor, out *graph.Tensor) {
	round := math.Trunc
	if out.DType.IsFloat() || out.IsQuantized() {
		round = func(v float64) float64 { return float64(float32(v)) }
	}
	for i, v := range values {
		values[i] = round(v)
	}
	last := len(steps) - 1
	if last >= 0 && out.IsQuantized() && steps[last].scalesBy(out.Scale) {
		steps = steps[:last]
		out = &graph.Tensor{Type: out.Type, Data: out.Data}
		out.Scale = 1
	}
	for _, p := range steps {
		f := functions[p.Mode]
		if f.binary == nil {
			for i, x := range values {
				values[i] = round(f.unary(x, p))
			}
			continue
		}
		for i, y := range p.operandValues(in, out.Shape) {
			x := values[i]
			if p.Reverse {
				x, y = y, x
			}
			values[i] = round(f.binary(x, y))
		}
	}
	setReals(out, values)
}

func (p PostOp) operandValues(in []*graph.Tensor, shape formats.Shape) []float64 {
	t := cmp.Or(p.Value, in[p.Input])
	if !p.Extend {
		return stretched(reals(t), t.Shape, shape)
	}
	short, long := reals(t), raw.Make[float64](shape.Size())
	for n := range shape[formats.N] {
		image := t.Shape[1:].Size()
		copy(long[n*shape[1:].Size():], short[n*image:][:image])
	}
	return long
}
