package onnx

import (
	"slices"
	"strings"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/extent"
	"github.com/layoutopt/layoutopt/opr"
)

// The inputs of RNN, GRU and LSTM.
const (
	sequenceInput = iota
	inputWeights
	stateWeights
	biasInput
	lengthsInput
	firstState
	peepholesInput = firstState + 2
)

// recurrentActivations gives each its default parameters. One that has none takes no entry of activation_alpha or activation_beta.
var recurrentActivations = map[string]opr.PostOp{
	"relu": {Mode: opr.ReLU}, "tanh": {Mode: opr.Tanh}, "sigmoid": {Mode: opr.Sigmoid}, "softplus": {Mode: opr.Softplus},
	"leakyrelu": {Mode: opr.LeakyReLU, Alpha: 0.01}, "elu": {Mode: opr.ELU, Alpha: 1}, "hardsigmoid": {Mode: opr.HardSigmoid, Alpha: 0.2, Beta: 0.5},
}

// activations returns those of each direction, one after the other, or none for the usual ones.
func (c *call) activations(count int) (steps []opr.PostOp) {
	names, _ := c.attribute("activations")
	alphas, _ := c.attribute("activation_alpha")
	betas, _ := c.attribute("activation_beta")
	for _, name := range names.texts {
		p := recurrentActivations[strings.ToLower(name)]
		if p.Alpha != 0 && len(alphas.floats) > 0 {
			p.Alpha, alphas.floats = alphas.floats[0], alphas.floats[1:]
		}
		if p.Beta != 0 && len(betas.floats) > 0 {
			p.Beta, betas.floats = betas.floats[0], betas.floats[1:]
		}
		steps = append(steps, p)
	}
	if len(steps) > 0 && len(steps) < count {
		wantLength("activations", steps, count)
	}
	return steps
}

// recurrent projects the whole sequence by one product for each direction, and leaves the steps to opr.Recurrent.
func recurrent(cell opr.Cell) translator {
	return func(c *call) *value {
		reversed := choice(c.node, "direction", "forward", map[string][]bool{"forward": {false}, "reverse": {true}, "bidirectional": {false, true}})
		for _, i := range []int{sequenceInput, inputWeights, stateWeights} {
			wantRank(c.input(i), 3, 3)
		}
		x, hidden := c.timeMajor(c.input(sequenceInput)), c.input(stateWeights).Shape[2]
		weights := c.input(stateWeights).Shape
		if weights[0] != len(reversed) || c.intAttr("hidden_size", hidden) != hidden {
			bail.Errorf("R is %v, which does not fit %d directions and hidden_size", weights, len(reversed))
		}
		steps, batch, each := x.Shape[0], x.Shape[1], len(cell.Activations())
		activations := c.activations(len(reversed) * each)
		// The sequences and each final state, for each direction.
		results := make([][]*value, 1+cell.States())
		for direction, reverse := range reversed {
			op := opr.Recurrent{Cell: cell, Reverse: reverse, Clip: c.floatAttr("clip", 0), Coupled: c.flag("input_forget")}
			if activations != nil {
				op.Activations = activations[direction*each:][:each]
			}
			y := c.recurrentDirection(op, x, direction)
			results[0] = append(results[0], c.reshape(c.part(y, 0, 0, steps), steps, 1, batch, hidden))
			for i := range cell.States() {
				results[1+i] = append(results[1+i], c.part(y, 0, extent.Add(steps, i), 1))
			}
		}
		for _, states := range results[1:] {
			c.moreResults = append(c.moreResults, c.timeMajor(c.join(0, states...)))
		}
		y := c.join(1, results[0]...)
		if c.flag("layout") {
			return c.transpose(y, 2, 0, 1, 3)
		}
		return y
	}
}

// timeMajor exchanges the first two axes of a sequence or a state, if the node has its batch first.
func (c *call) timeMajor(x *value) *value {
	if c.flag("layout") {
		return c.transpose(x, 1, 0, 2)
	}
	return x
}

// recurrentDirection gives op its weights, and applies it to the projection of x.
func (c *call) recurrentDirection(op opr.Recurrent, x *value, direction int) *value {
	steps, batch, hidden := x.Shape[0], x.Shape[1], c.input(stateWeights).Shape[2]
	width := times(op.Cell.Gates(), hidden)
	own := func(v *value, shape ...int) *value {
		wantRank(v, 2, 3)
		return c.reshape(c.part(v, 0, direction, 1), shape...)
	}
	op.Weight = c.hold(own(c.input(stateWeights), width, hidden))
	if op.Cell == opr.LSTM && c.has(peepholesInput) {
		op.Peepholes = c.hold(own(c.input(peepholesInput), times(3, hidden)))
	}
	biases := c.broadcast(c.scalar(x.DType, 0), formats.Shape{times(2, width)})
	if c.has(biasInput) {
		biases = own(c.input(biasInput), 2*width)
	}
	stateBias := c.part(biases, 0, width, width)
	if op.Cell == opr.GRU && c.flag("linear_before_reset") {
		op.ResetBias = c.hold(c.part(stateBias, 0, 2*hidden, hidden))
		stateBias = c.apply(opr.Pad{Before: []int{0}, After: []int{hidden}, Border: opr.BorderConstant}, c.part(stateBias, 0, 0, 2*hidden))
	}
	bias, weight := c.binary(opr.Add, c.part(biases, 0, 0, width), stateBias), own(c.input(inputWeights), width, x.Shape[2])
	var projected *value
	rows := c.reshape(x, 1, times(steps, batch), x.Shape[2])
	if x.DType == formats.Float32 && c.isConstant(weight) && c.isConstant(bias) && x.Shape.Size() > 0 {
		projected = c.dense(c.product(rows, weight, bias, 0, 1), 0, graph.Encoding{})
	} else {
		projected = c.binary(opr.Add, c.apply(opr.MatMul{}, rows, c.transpose(weight, 1, 0)), bias)
	}
	states := make([]*value, op.Cell.States())
	for i := range states {
		states[i] = c.broadcast(c.scalar(x.DType, 0), formats.Shape{1, batch, hidden})
		if c.has(firstState + i) {
			states[i] = own(c.timeMajor(c.input(firstState+i)), 1, batch, hidden)
		}
	}
	inputs := []*value{c.reshape(projected, steps, batch, width), c.join(0, states...)}
	lengths := c.optional(lengthsInput)
	if lengths != nil && (!c.isConstant(lengths) || extent.IsOpen(batch) || !slices.Equal(c.ints(lengths), slices.Repeat([]int{steps}, batch))) {
		inputs = append(inputs, c.cast(lengths, formats.Int32))
	}
	return c.apply(op, inputs...)
}

// dynamicQuantizeLSTM widens the weights, which are transposed and come with their scales and zero points last.
func dynamicQuantizeLSTM(c *call) *value {
	const firstScale = 8
	c.notice("DynamicQuantizeLSTM runs in float32 on its dequantized weights", c.node)
	floats := c.with(c.attributes)
	floats.give(c.input(sequenceInput))
	for i := range 2 {
		levels := c.input(inputWeights + i)
		wantRank(levels, 3, 3)
		parameter := func(v *value) *value {
			return c.reshape(c.cast(v, formats.Float32), levels.Shape[0], 1, v.Shape.Size()/max(levels.Shape[0], 1))
		}
		centered := c.binary(opr.Sub, c.cast(levels, formats.Float32), parameter(c.input(firstScale+2*i+1)))
		floats.give(c.transpose(c.binary(opr.Mul, centered, parameter(c.input(firstScale+2*i))), 0, 2, 1))
	}
	floats.inputs = append(floats.inputs, c.inputs[biasInput:firstScale]...)
	y := recurrent(opr.LSTM)(floats)
	c.moreResults = floats.moreResults
	return y
}
