package onnx

import (
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

func gatherElements(c *call) *value {
	x := c.encoded(0)
	return c.apply(opr.GatherElements{Axis: axisOf(c.intAttr("axis", 0), len(x.Shape))}, x, c.input(1))
}

func gatherND(c *call) *value {
	return c.apply(opr.GatherND{BatchAxes: c.intAttr("batch_dims", 0)}, c.encoded(0), c.input(1))
}

func (c *call) scatterReduction() opr.Operation {
	return choice(c.node, "reduction", "none", map[string]opr.Operation{"none": "", "add": opr.OpAdd, "mul": opr.OpMul, "min": opr.OpMin, "max": opr.OpMax})
}

func scatterElements(c *call) *value {
	x, indices, updates := c.input(0), c.input(1), c.input(2)
	op := opr.ScatterElements{Axis: axisOf(c.intAttr("axis", 0), len(x.Shape)), Reduction: c.scatterReduction()}
	y := c.scatter(op, x, indices, updates)
	// Exporters spell x[rows] = updates with each row's index repeated for all its elements.
	if y == x || op.Axis != 0 || indices.Producer == nil || !x.Shape[1:].Equal(updates.Shape[1:]) {
		return y
	}
	if _, ok := indices.Producer.Op.(opr.Broadcast); ok {
		rows := indices.Producer.Inputs[0]
		if rows.Shape.Equal(slices.Concat(updates.Shape[:1], ones(len(x.Shape)-1))) {
			return c.apply(opr.ScatterND{Reduction: op.Reduction}, x, c.reshape(rows, rows.Shape[0], 1), updates)
		}
	}
	return y
}

// scatter checks a scatter, and gives x itself if there are no updates.
func (b *builder) scatter(op graph.Op, x, indices, updates *value) *value {
	y := b.apply(op, x, indices, updates)
	if slices.Contains(updates.Shape, 0) {
		return x
	}
	return y
}

func scatterND(c *call) *value {
	return c.scatter(opr.ScatterND{Reduction: c.scatterReduction()}, c.input(0), c.input(1), c.input(2))
}

// topK gives its results sorted whether or not it is asked to.
func topK(c *call) *value {
	x, k := c.encoded(0), c.extentList("k", 1)
	wantLength("k", k, 1)
	axis := axisOf(c.intAttr("axis", -1), len(x.Shape))
	indices := c.apply(opr.TopK{Axis: axis, K: k[0], Smallest: c.intAttr("largest", 1) == 0}, x)
	c.moreResults = []*value{indices}
	return c.apply(opr.GatherElements{Axis: axis}, x, indices)
}

// nonZero takes a scalar for a vector of one, as ONNX Runtime does.
func nonZero(c *call) *value {
	x := c.input(0)
	if len(x.Shape) == 0 {
		x = c.reshape(x, 1)
	}
	if c.ofShapes[x] != nil && len(x.Shape) == 1 && c.isAllTrue(x) { // as old exporters count up to an extent
		return c.counting(x.Shape[0], 1, 2)
	}
	return c.evaluate(opr.NonZero{}, x)
}

// isAllTrue reports whether x repeats one number that is not zero.
func (b *builder) isAllTrue(x *value) bool {
	if _, repeats := x.Producer.Op.(opr.Broadcast); !repeats {
		return false
	}
	source, ok := x.Producer.Inputs[0].Producer.Op.(opr.Constant)
	if ok && source.Value.Shape.Size() == 1 {
		b.fillHeld()
		return source.Value.Float64s()[0] != 0
	}
	return false
}
