package onnx

import (
	"cmp"
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/extent"
)

// call is an ONNX node while it is translated.
type call struct {
	*builder
	*node
	// moreResults holds the outputs after the first.
	moreResults []*value
	// resultType is the type that the results have in the file, if that does not follow from an input's.
	resultType dataType
	// resultTypes, if not nil, holds each result's type in the file, where it is computed in another.
	resultTypes []dataType
}

// with returns a call of the same operator with those attributes, whose inputs are yet to be given.
func (c *call) with(attributes []attribute) *call {
	return &call{builder: c.builder, node: &node{name: c.name, op: c.op, opType: c.opType, outputs: c.outputs, attributes: attributes}}
}

// give appends a value to the call's inputs.
func (c *call) give(v *value) {
	name := c.freshName()
	c.values[name], c.inputs = v, append(c.inputs, name)
}

// on returns a call with those attributes and inputs, for another operator's translator. A nil input is left out.
func (c *call) on(attributes []attribute, inputs ...*value) *call {
	inner := c.with(attributes)
	for _, v := range inputs {
		if v == nil {
			inner.inputs = append(inner.inputs, "")
		} else {
			inner.give(v)
		}
	}
	return inner
}

// wants reports whether anything reads output i.
func (c *call) wants(i int) bool { return i < len(c.outputs) && c.read[c.outputs[i]] }

// A translator adds the nodes that stand for a call, and returns its first output.
type translator func(*call) *value

func (c *call) has(i int) bool { return i < len(c.inputs) && c.inputs[i] != "" }

// hasElements reports whether input i is given, and is not empty.
func (c *call) hasElements(i int) bool { return c.has(i) && c.encoded(i).Shape.Size() > 0 }

// encoded returns an input with any scale that it was quantized with, for operators that
// only move elements or know of scales.
func (c *call) encoded(i int) *value { return c.tensor(c.whole(i)) }

// whole returns an input that may be a sequence.
func (c *call) whole(i int) *value {
	if !c.has(i) {
		bail.Errorf("input %d is missing", i)
	}
	return c.lookup(c.inputs[i])
}

// input returns an input as ONNX sees it, where a quantized tensor is just integers.
func (c *call) input(i int) *value { return c.bare(c.encoded(i)) }

// optional returns an input, or nil if it is left out.
func (c *call) optional(i int) *value {
	if !c.has(i) {
		return nil
	}
	return c.input(i)
}

func (n *node) attribute(name string) (attribute, bool) {
	i := slices.IndexFunc(n.attributes, func(a attribute) bool { return a.name == name })
	if i < 0 {
		return attribute{}, false
	}
	return n.attributes[i], true
}

func (n *node) intAttr(name string, otherwise int) int {
	a, ok := n.attribute(name)
	if !ok {
		return otherwise
	}
	if len(a.ints) != 1 {
		bail.Errorf("attribute %s is not an integer", name)
	}
	return a.ints[0]
}

func (n *node) flag(name string) bool { return n.intAttr(name, 0) != 0 }

func (n *node) floatAttr(name string, otherwise float32) float32 {
	a, ok := n.attribute(name)
	if !ok {
		return otherwise
	}
	if len(a.floats) != 1 {
		bail.Errorf("attribute %s is not a float", name)
	}
	return a.floats[0]
}

// numberAttr is floatAttr for an operand of any type.
func (n *node) numberAttr(name string, otherwise float32) float64 {
	return float64(n.floatAttr(name, otherwise))
}

func (n *node) stringAttr(name, otherwise string) string {
	a, _ := n.attribute(name)
	return cmp.Or(a.text, otherwise)
}

func (n *node) intsAttr(name string) []int {
	a, _ := n.attribute(name)
	return slices.Clone(a.ints)
}

// choice returns what a string attribute stands for.
func choice[T any](n *node, name, otherwise string, meanings map[string]T) T {
	word := n.stringAttr(name, otherwise)
	meaning, ok := meanings[word]
	if !ok {
		bail.Unsupportedf("%s %q is not supported", name, word)
	}
	return meaning
}

func (c *call) axes(i int) []int {
	axes := c.extentList("axes", i)
	wantFixed(axes...)
	return axes
}

// extentList returns numbers that older opsets give as an attribute, and newer ones as input i. They may be open.
func (c *call) extentList(name string, i int) []int {
	if c.has(i) {
		return c.extents(c.input(i))
	}
	return c.intsAttr(name)
}

// axisOf counts an axis from the front.
func axisOf(axis, rank int) int {
	if axis < -rank || axis >= rank {
		bail.Errorf("axis %d is outside a tensor of rank %d", axis, rank)
	}
	return (axis + rank) % rank
}

// axesOf counts axes from the front. None means all.
func axesOf(axes []int, rank int) []int {
	if len(axes) == 0 {
		return span(0, rank)
	}
	counted := make([]int, len(axes))
	for i, axis := range axes {
		counted[i] = axisOf(axis, rank)
		if slices.Contains(counted[:i], counted[i]) {
			bail.Errorf("axis %d is listed twice", axis)
		}
	}
	return counted
}

// span returns the integers from first up to end.
func span(first, end int) []int {
	wantFixed(first, end)
	var ints []int
	for i := first; i < end; i++ {
		ints = append(ints, i)
	}
	return ints
}

func ones(n int) formats.Shape { return slices.Repeat(formats.Shape{1}, n) }

// truncated returns a number that stands for an extent, an axis or an index, and refuses one that cannot.
func truncated(x float64) int {
	if !(math.Abs(x) < math.MaxInt32+1) {
		bail.Errorf("%.0f is too large for an extent or an index: the limit is %d", x, math.MaxInt32)
	}
	return int(x)
}

// times multiplies extents.
func times(a, b int) int {
	if extent.AnyOpen(a, b) {
		return extent.Mul(a, b)
	}
	product := int64(a) * int64(b)
	if max(product, -product) > math.MaxInt32 {
		bail.Errorf("an extent of %d times %d is too large", a, b)
	}
	return int(product)
}

func wantLength[T any](what string, list []T, n int) {
	if len(list) != n {
		bail.Errorf("%s has %d entries, want %d", what, len(list), n)
	}
}

func wantRank(v *value, least, most int) {
	rank := len(v.Shape)
	if rank < least || rank > most {
		bail.Unsupportedf("%q is %v, and rank %d is not supported here", v.Name, v.Shape, rank)
	}
}
