package onnx

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/extent"
	"github.com/layoutopt/layoutopt/opr"
)

func (b *builder) reshape(x *value, shape ...int) *value {
	if x.Shape.Equal(shape) {
		return x
	}
	return b.apply(opr.Reshape{Shape: shape}, x)
}

func (b *builder) transpose(x *value, perm ...int) *value {
	return b.apply(opr.Transpose{Perm: perm}, x)
}

// without returns shape with those axes left out.
func without(shape formats.Shape, axes []int) formats.Shape {
	kept := formats.Shape{}
	for axis, e := range shape {
		if !slices.Contains(axes, axis) {
			kept = append(kept, e)
		}
	}
	return kept
}

func identity(c *call) *value { return c.whole(0) }

func dropout(c *call) *value {
	if c.has(2) && c.number(c.input(2)) != 0 && c.optionalNumber(1, 0.5) != 0 {
		bail.Unsupportedf("training mode is not supported")
	}
	x := c.encoded(0)
	if len(c.outputs) > 1 {
		c.moreResults = []*value{c.broadcast(c.scalar(formats.Bool, 1), x.Shape)}
	}
	return x
}

func reshape(c *call) *value {
	x, shape := c.encoded(0), formats.Shape(c.extents(c.input(1)))
	for axis, e := range shape {
		if e == 0 && axis < len(x.Shape) && !c.flag("allowzero") {
			shape[axis] = x.Shape[axis]
		}
	}
	open := slices.Index(shape, -1)
	if open >= 0 {
		others := without(shape, []int{open})
		if x.Shape.Size() == 0 && others.Validate() == nil && others.Size() == 0 { // as for no boxes: the other extents still tell
			filled := func(s formats.Shape) int {
				return slices.DeleteFunc(slices.Clone(s), func(e int) bool { return e == 0 }).Size()
			}
			shape[open] = extent.FloorDiv(filled(x.Shape), filled(others))
			return c.reshape(x, shape...)
		}
		if others.Validate() != nil || others.Size() == 0 || !c.divides(others.Size(), x.Shape.Size()) {
			bail.Errorf("it cannot reshape %v to %v", x.Shape, []int(shape))
		}
		shape[open] = extent.FloorDiv(x.Shape.Size(), others.Size())
	}
	return c.reshape(x, shape...)
}

// divides reports whether a division comes out even. If not, it may with inputs that are multiples of something.
func (b *builder) divides(divisor, dividend int) bool {
	b.quotients = append(b.quotients, extent.FloorDiv(dividend, divisor))
	return extent.Divides(divisor, dividend)
}

func flatten(c *call) *value {
	x, axis := c.encoded(0), c.intAttr("axis", 1)
	if axis != len(x.Shape) {
		axis = axisOf(axis, len(x.Shape))
	}
	return c.reshape(x, x.Shape[:axis].Size(), x.Shape[axis:].Size())
}

func squeeze(c *call) *value {
	x, axes := c.encoded(0), c.axes(1)
	if len(axes) == 0 {
		return c.reshape(x, slices.DeleteFunc(slices.Clone(x.Shape), func(e int) bool { return e > 0 && !c.isLess(1, e) })...)
	}
	axes = axesOf(axes, len(x.Shape))
	for _, axis := range axes {
		if x.Shape[axis] != 1 {
			bail.Errorf("axis %d of %v cannot be squeezed", axis, x.Shape)
		}
	}
	return c.reshape(x, without(x.Shape, axes)...)
}

func unsqueeze(c *call) *value {
	x, axes := c.encoded(0), c.axes(1)
	_, listed := c.attribute("axes")
	switch {
	case len(axes) > formats.MaxRank || !listed && !c.has(1):
		bail.Errorf("it needs a list of at most %d axes", formats.MaxRank)
	case len(axes) == 0:
		return x
	}
	shape := slices.Clone(x.Shape)
	for _, axis := range slices.Sorted(slices.Values(axesOf(axes, len(shape)+len(axes)))) {
		shape = slices.Insert(shape, axis, 1)
	}
	return c.reshape(x, shape...)
}

func transpose(c *call) *value {
	x, perm := c.encoded(0), c.intsAttr("perm")
	axes := axesOf(perm, len(x.Shape))
	if len(perm) == 0 {
		slices.Reverse(axes)
	}
	return c.transpose(x, axes...)
}

// blocks returns the image and the block size of DepthToSpace or SpaceToDepth.
func (c *call) blocks() (x *value, block int) {
	x, block = c.encoded(0), c.intAttr("blocksize", 0)
	wantRank(x, 4, 4)
	if block < 1 {
		bail.Errorf("blocksize %d is not positive", block)
	}
	return x, block
}

func depthToSpace(c *call) *value {
	x, block := c.blocks()
	wantFixed(x.Shape[1])
	n, channels, h, w := x.Shape[0], x.Shape[1]/block/block, x.Shape[2], x.Shape[3]
	if choice(c.node, "mode", "DCR", map[string]bool{"DCR": true, "CRD": false}) {
		x = c.transpose(c.reshape(x, n, block, block, channels, h, w), 0, 3, 4, 1, 5, 2)
	} else {
		x = c.transpose(c.reshape(x, n, channels, block, block, h, w), 0, 1, 4, 2, 5, 3)
	}
	return c.reshape(x, n, channels, times(h, block), times(w, block))
}

func spaceToDepth(c *call) *value {
	x, block := c.blocks()
	n, channels, h, w := x.Shape[0], x.Shape[1], extent.FloorDiv(x.Shape[2], block), extent.FloorDiv(x.Shape[3], block)
	c.quotients = []int{h, w}
	order := choice(c.node, "mode", "DCR", map[string][]int{"DCR": {0, 3, 5, 1, 2, 4}, "CRD": {0, 1, 3, 5, 2, 4}})
	x = c.transpose(c.reshape(x, n, channels, h, block, w, block), order...)
	return c.reshape(x, n, times(channels, times(block, block)), h, w)
}
