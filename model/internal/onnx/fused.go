package onnx

// ONNX Runtime's optimizer fuses operators into ones of its own domain. Each is taken apart again
// here, so that the file gets the plan of the one that it was made from.

import (
	"slices"
	"strings"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/opr"
)

func floatAttribute(name string, v float32) attribute {
	return attribute{name: name, floats: []float32{v}}
}

// plus adds y to x, unless y is nil.
func (b *builder) plus(x, y *value) *value {
	if y == nil {
		return x
	}
	return b.binary(opr.Add, x, y)
}

// fusedActivation is one that FusedConv or FusedGemm can end in.
type fusedActivation struct {
	translate translator
	// parameters names the attributes that FusedConv lists in activation_params.
	parameters []string
}

var fusedActivations = map[string]fusedActivation{
	"": {identity, nil}, "Relu": {unary(opr.ReLU), nil}, "Sigmoid": {unary(opr.Sigmoid), nil}, "Tanh": {unary(opr.Tanh), nil},
	"Softplus": {unary(opr.Softplus), nil}, "HardSwish": {unary(opr.HardSwish), nil}, "Silu": {swish, nil}, "Softsign": {softsign, nil},
	"LeakyRelu": {leakyRelu, []string{"alpha"}}, "Clip": {clip, []string{"min", "max"}}, "HardSigmoid": {hardSigmoid, []string{"alpha", "beta"}},
	"Elu": {elu, nil}, "Selu": {selu, nil}, "ThresholdedRelu": {thresholdedRelu, nil},
	"ScaledTanh": {scaled(opr.Tanh), nil}, "ParametricSoftplus": {scaled(opr.Softplus), nil},
}

// scaled translates alpha * m(beta * x).
func scaled(m opr.Mode) translator {
	return func(c *call) *value {
		return c.withNumber(opr.Mul, c.unary(m, c.withNumber(opr.Mul, c.input(0), c.numberAttr("beta", 1))), c.numberAttr("alpha", 1))
	}
}

func fusedConv(c *call) *value {
	activation := choice(c.node, "activation", "", fusedActivations)
	given, _ := c.attribute("activation_params")
	var attributes []attribute
	for i, name := range activation.parameters {
		wantLength("activation_params", given.floats, len(activation.parameters))
		attributes = append(attributes, floatAttribute(name, given.floats[i]))
	}
	return activation.translate(c.on(attributes, c.plus(conv(c), c.optional(3))))
}

func fusedGemm(c *call) *value {
	var attributes []attribute
	for _, a := range c.attributes {
		if name, ok := strings.CutPrefix(a.name, "activation_"); ok {
			attributes = append(attributes, attribute{name: name, floats: a.floats})
		}
	}
	return choice(c.node, "activation", "", fusedActivations).translate(c.on(attributes, gemm(c)))
}

func fusedMatMul(c *call) *value {
	operand := func(i int, side string) *value {
		x := c.input(i)
		rank := len(x.Shape)
		perm := span(0, rank)
		if c.flag("transBatch" + side) { // the rows come ahead of the batch axes
			wantRank(x, 3, formats.MaxRank)
			perm = slices.Concat(span(1, rank-1), []int{0, rank - 1})
		}
		if c.flag("trans"+side) && rank > 1 {
			slices.Reverse(perm[rank-2:])
		}
		if slices.IsSorted(perm) {
			return x
		}
		return c.transpose(x, perm...)
	}
	return c.withNumber(opr.Mul, c.matMul(operand(0, "A"), operand(1, "B"), graph.Encoding{}), c.numberAttr("alpha", 1))
}

// afterBias translates an activation of the first input, plus the second if there is one.
func afterBias(m opr.Mode) translator {
	return func(c *call) *value { return c.unary(m, c.plus(c.input(0), c.optional(1))) }
}

func quickGelu(c *call) *value {
	return swish(c.on([]attribute{floatAttribute("alpha", c.floatAttr("alpha", 1.702))}, c.input(0)))
}

// bertEpsilon returns the attribute of a fused normalization, whose default is not the standard's.
func (c *call) bertEpsilon() []attribute {
	return []attribute{floatAttribute("epsilon", c.floatAttr("epsilon", 1e-12))}
}

// skipNorm translates a normalization of the input plus a skip connection. Its scale and any shift come next, and then a bias.
func skipNorm(norm translator, bias int) translator {
	return func(c *call) *value {
		sum := c.binary(opr.Add, c.plus(c.input(0), c.optional(bias)), c.input(1))
		inner := c.on(c.bertEpsilon(), sum, c.input(2))
		if bias > 3 && c.has(3) {
			inner.give(c.input(3))
		}
		y := norm(inner)
		c.moreResults = []*value{nil, nil, sum}
		copy(c.moreResults, inner.moreResults)
		return y
	}
}

func embedLayerNorm(c *call) *value {
	const segments, words, positions, segmentTable, scale, shift, mask, positionIDs = 1, 2, 3, 4, 5, 6, 7, 8
	ids := c.input(0)
	wantRank(ids, 2, 2)
	embed := func(table int, indices *value) *value {
		wantRank(c.input(table), 2, 2)
		return c.lookUp(c.input(table), 0, indices)
	}
	places := c.optional(positionIDs)
	if places == nil {
		places = c.counting(ids.Shape[1], 1, 2)
	}
	sum := c.binary(opr.Add, embed(words, ids), embed(positions, places))
	if c.has(segments) {
		sum = c.binary(opr.Add, sum, embed(segmentTable, c.input(segments)))
	}
	lengths := c.broadcast(c.scalar(formats.Int32, 0), ids.Shape[:1])
	if c.has(mask) {
		if !c.input(mask).Shape.Equal(ids.Shape) {
			bail.Errorf("a mask of %v does not fit tokens of %v", c.input(mask).Shape, ids.Shape)
		}
		kept := c.apply(opr.Compare{Mode: opr.Equal}, c.input(mask), c.scalar(c.input(mask).DType, 1))
		lengths = c.reshape(c.reduce(opr.ReduceSum, c.cast(kept, formats.Int32), []int{1}), ids.Shape[0])
	}
	c.moreResults = []*value{lengths, sum}
	return c.affine(c.on(c.bertEpsilon()).normalize(sum, []int{2}), c.input(scale), c.optional(shift))
}
