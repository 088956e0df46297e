package simplify

import (
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/chain"
	"github.com/layoutopt/layoutopt/opr"
)

// An affine map takes x to x*scale + shift, with a number of each for each channel.
type affine struct{ scale, shift []float32 }

// maxShift is the largest shift that joins a bias. A larger one takes the low bits of a sum that
// starts from it, and may be there for its rounding, as in (x + 12582912) - 12582912.
const maxShift = 256

// leadingAffine returns what the first steps do together, and how many they are.
func leadingAffine(steps []chain.Step, channels int) (a affine, count int) {
	for ; count < len(steps) && isAffine(steps[count]); count++ {
		if count == 0 {
			a = affine{slices.Repeat([]float32{1}, channels), make([]float32, channels)}
		}
		next := a.then(steps[count])
		if !all(next.scale, isModerate) || !all(next.shift, func(y float32) bool { return max(y, -y) <= maxShift }) {
			break
		}
		a = next
	}
	return a, count
}

func (a affine) scales() bool { return !all(a.scale, isOne) }

func (a affine) then(s chain.Step) affine {
	a, y := affine{slices.Clone(a.scale), slices.Clone(a.shift)}, []float32{0}
	if s.Value != nil {
		y = floats(s.Value)
	}
	for c := range a.scale {
		k := y[c%len(y)]
		switch s.Mode {
		case opr.Mul:
			a.scale[c], a.shift[c] = a.scale[c]*k, a.shift[c]*k
		case opr.Div:
			a.scale[c], a.shift[c] = a.scale[c]/k, a.shift[c]/k
		case opr.Add:
			a.shift[c] += k
		default:
			a.scale[c], a.shift[c] = -a.scale[c], k-a.shift[c]
		}
	}
	return a
}

func isAffine(s chain.Step) bool {
	linear := s.Mode == opr.Mul || s.Mode == opr.Add || s.Mode == opr.Sub && s.Reverse || s.Mode == opr.Div && !s.Reverse
	return s.Mode == opr.Neg || linear && s.Value != nil && s.PerChannel()
}

// gatherAffine puts the scales and shifts that follow a float convolution into its chain, so that its weights are scaled once.
func gatherAffine(e *editor, n *graph.Node) {
	c, ok := floatChain(n)
	if !ok || len(n.Inputs) > 1 || !e.sole(c.X) || !c.X.Shape.Equal(result(n).Shape) {
		return
	}
	op, ok := chain.As[opr.Convolver](c.X.Producer)
	if !ok || !isFloat32(source(c.X)) {
		return
	}
	steps := chain.Of(c.X.Producer).Then(c.Steps...).Steps
	a, count := leadingAffine(steps, c.X.Shape[formats.C])
	if count == len(steps) && count <= chain.MaxSteps && (!a.scales() || e.mayCopy(op.Common().Weight)) {
		e.absorb(n)
	}
}

// mergeIntoWeights moves the scales and shifts that start a float convolution's chain into its weights and bias.
func mergeIntoWeights(e *editor, n *graph.Node) {
	op, ok := n.Op.(opr.Convolver)
	if !ok || !isFloat32(n.Inputs[0]) {
		return
	}
	c, conv := chain.Of(n), op.Common()
	a, count := leadingAffine(c.Steps, result(n).Shape[formats.C])
	if count == 0 || a.scales() && !e.mayCopy(conv.Weight) {
		return
	}
	if conv.Bias != nil {
		for channel, bias := range floats(conv.Bias) {
			a.shift[channel] += bias * a.scale[channel]
		}
	}
	shape := conv.Weight.Shape
	channelOf := func(row, _ int) int { return row }
	if chain.Is[opr.ConvolutionBackwardData](n) {
		channelOf = func(row, column int) int { return row/(shape[0]/conv.Groups)*shape[1] + column }
	}
	conv.Weight = e.scaledWeight(fmt.Sprint("outputs ", op.Kind(), conv.Groups), conv.Weight, a.scale, channelOf)
	conv.Bias = graph.TensorOf(a.shift, len(a.shift))
	e.setChain(n, op.WithCommon(conv), chain.New(c.X, c.Steps[count:]...))
}

// mergeInputScale moves scales and shifts of a dense float convolution's input, a normalization's
// too, into its weights and bias.
// Padding would miss the shift, so there must be none.
func mergeInputScale(e *editor, n *graph.Node) {
	conv, ok := forward(n)
	if !ok || conv.Groups != 1 || conv.IsPadded() || isInputMajor(conv.Weight) {
		return
	}
	c := chain.Of(n)
	before := e.stepsTo(c.X, chain.MaxSteps, isAffine)
	host := before.X.Producer
	norm, normalizes := chain.As[opr.Normalize](host)
	// What another node can take on as post-ops costs nothing there.
	if e.sole(before.X) && chain.Is[opr.Chained](host) && (!normalizes || !e.options.Products || len(host.Inputs) > 1) {
		return
	}
	normalizes = normalizes && e.sole(before.X) && len(norm.Post) > 0
	if normalizes {
		before = chain.Of(host).Then(before.Steps...)
	}
	a, count := leadingAffine(before.Steps, c.X.Shape[formats.C])
	if count == 0 || count < len(before.Steps) || a.scales() && !e.mayCopy(conv.Weight) {
		return
	}
	sources := []*graph.Tensor{conv.Weight, graph.TensorOf(a.shift, len(a.shift))}
	if conv.Bias != nil {
		sources = append(sources, conv.Bias)
	}
	conv.Bias = e.derive("shifted", func() *graph.Tensor { return shiftedBias(conv.Filter, a.shift) }, sources...)
	conv.Weight = e.scaledWeight("inputs", conv.Weight, a.scale, func(_, column int) int { return column })
	if normalizes {
		bare := e.addChain(result(host).Name+"/bare", norm, chain.New(before.X))
		swapNames(host, bare.Producer)
		before.X = bare
	}
	e.setChain(n, chain.WithConv(n.Op, conv), chain.New(before.X, c.Steps...))
}

// shiftedBias returns the bias that has a filter act as if each input channel were shifted.
func shiftedBias(f opr.Filter, shifts []float32) *graph.Tensor {
	shape, weights := f.Weight.Shape, floats(f.Weight)
	bias, taps := make([]float32, shape[0]), shape[formats.H:].Size()
	if f.Bias != nil {
		copy(bias, floats(f.Bias))
	}
	for row := range bias {
		sum := float64(bias[row])
		for _, shift := range shifts {
			for _, w := range weights[:taps] {
				sum += float64(w) * float64(shift)
			}
			weights = weights[taps:]
		}
		bias[row] = float32(sum)
	}
	return graph.TensorOf(bias, len(bias))
}

// scaledWeight multiplies each kernel by the scale of its channel. which tells one channelOf from another.
func (e *editor) scaledWeight(which string, w *graph.Tensor, scale []float32, channelOf func(row, column int) int) *graph.Tensor {
	if all(scale, isOne) {
		return w
	}
	return e.derive("scaled "+which, func() *graph.Tensor { return scaledKernels(w, scale, channelOf) }, w, graph.TensorOf(scale, len(scale)))
}

func scaledKernels(w *graph.Tensor, scale []float32, channelOf func(row, column int) int) *graph.Tensor {
	// Where a whole row has one channel, it is scaled in one run.
	rows, columns := w.Shape[0], w.Shape[1]
	if channelOf(0, 0) == channelOf(0, columns-1) {
		columns = 1
	}
	scaled := graph.NewTensor(w.Type)
	from, to, run := floats(w), floats(scaled), w.Shape.Size()/rows/columns
	for row := range rows {
		for column := range columns {
			k := scale[channelOf(row, column)]
			for i, x := range from[:run] {
				to[i] = x * k
			}
			from, to = from[run:], to[run:]
		}
	}
	return scaled
}
