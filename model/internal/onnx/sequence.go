package onnx

// A sequence's length is known when it is translated, so it is just a list of values, and no node stands for it.

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/opr"
)

type sequence struct {
	items []*value
	// stacked, if not nil, is one tensor with the items along its first axis.
	stacked *value
	// earlier, in a loop's body, stands for what earlier trips have put ahead of the items.
	earlier *value
}

// newSequence returns the value that stands for s. It is in no graph.
func (b *builder) newSequence(d formats.DType, s *sequence) *value {
	v := &value{Name: b.stem, Type: graph.Type{Encoding: graph.Encoding{DType: d}}}
	b.sequences[v] = s
	return v
}

// tensorsIn returns the items of a sequence, or else the one tensor.
func (b *builder) tensorsIn(v *value) []*value {
	s := b.sequences[v]
	if s == nil {
		return []*value{v}
	}
	return s.items
}

// sequenceInput returns input 0, whose earlier items may be unknown.
func (c *call) sequenceInput() (formats.DType, *sequence) {
	v := c.whole(0)
	if c.sequences[v] == nil {
		bail.Errorf("%q is a tensor, want a sequence", c.inputs[0])
	}
	return v.DType, c.sequences[v]
}

// items returns all those of input 0.
func (c *call) items() []*value {
	_, s := c.sequenceInput()
	if s.earlier != nil {
		bail.If(errNeedsValue)
	}
	return s.items
}

// itemIndex returns the position that input i gives among so many items, which must be at most last.
func (c *call) itemIndex(i, count, last int) int {
	at := truncated(c.number(c.input(i)))
	if at < -count || at > last {
		bail.Errorf("position %d is outside a sequence of %d", at, count)
	}
	return c.position(at, count, 0, last)
}

func sequenceEmpty(c *call) *value {
	c.resultType = dataType(c.intAttr("dtype", int(typeFloat)))
	return c.newSequence(c.resultType.element().DType, &sequence{})
}

func sequenceConstruct(c *call) *value {
	return c.newSequence(c.input(0).DType, &sequence{items: lists.Map(span(0, len(c.inputs)), c.input)})
}

func sequenceInsert(c *call) *value {
	d, s := c.sequenceInput()
	item, at := c.input(1), len(s.items)
	if item.DType != d {
		bail.Errorf("%q is %v, but the sequence holds %v", c.inputs[1], item.DType, d)
	}
	if c.has(2) {
		at = c.itemIndex(2, len(c.items()), len(s.items))
	}
	return c.newSequence(d, &sequence{items: c.spliced(s.items, at, at, item), earlier: s.earlier})
}

func sequenceErase(c *call) *value {
	items := c.items()
	at := len(items) - 1
	if c.has(1) {
		at = c.itemIndex(1, len(items), at)
	} else if at < 0 {
		bail.Errorf("the sequence is empty")
	}
	return c.newSequence(c.whole(0).DType, &sequence{items: c.spliced(items, at, at+1)})
}

// spliced returns a copy of items with others in the place of some.
func (b *builder) spliced(items []*value, from, to int, others ...*value) []*value {
	bail.If(b.budget.Take(8 * int64(len(items))))
	return slices.Concat(items[:from], others, items[to:])
}

func sequenceLength(c *call) *value { return c.scalar(formats.Int64, float64(len(c.items()))) }

func sequenceAt(c *call) *value {
	items, at := c.items(), c.input(1)
	differs := func(v *value) bool { return !v.Shape.Equal(items[0].Shape) }
	if c.isConstant(at) || c.trace != nil || len(items) == 0 || slices.ContainsFunc(items, differs) {
		return items[c.itemIndex(1, len(items), len(items)-1)]
	}
	_, s := c.sequenceInput()
	return c.lookUp(c.stack(s), 0, c.reshape(at))
}

// stack returns the items of s along a new first axis.
func (b *builder) stack(s *sequence) *value {
	if s.stacked != nil {
		return s.stacked
	}
	return b.join(0, lists.Map(s.items, func(v *value) *value { return b.reshape(v, slices.Insert(slices.Clone(v.Shape), 0, 1)...) })...)
}

// moveAxis puts one axis of x in another place among the others.
func (b *builder) moveAxis(x *value, from, to int) *value {
	if from == to {
		return x
	}
	return b.transpose(x, slices.Insert(slices.Delete(span(0, len(x.Shape)), from, from+1), to, from)...)
}

// slicesOf returns x at each index of an axis.
func (b *builder) slicesOf(x *value, axis int) []*value {
	bail.If(b.budget.Afford(8 * int64(x.Shape[axis])))
	return lists.Map(span(0, x.Shape[axis]), func(i int) *value { return b.reshape(b.part(x, axis, i, 1), without(x.Shape, []int{axis})...) })
}

func splitToSequence(c *call) *value {
	x := c.input(0)
	axis := axisOf(c.intAttr("axis", 0), len(x.Shape))
	wantFixed(x.Shape[axis])
	if !c.has(1) && c.intAttr("keepdims", 1) == 0 {
		return c.newSequence(x.DType, &sequence{items: c.slicesOf(x, axis), stacked: c.moveAxis(x, axis, 0)})
	}
	s, start := &sequence{}, 0
	for _, size := range c.chunkSizes(x.Shape[axis]) {
		s.items, start = append(s.items, c.part(x, axis, start, size)), start+size
	}
	if start != x.Shape[axis] {
		bail.Errorf("the parts add up to %d, but axis %d of %v has %d", start, axis, x.Shape, x.Shape[axis])
	}
	return c.newSequence(x.DType, s)
}

// chunkSizes returns the extents of the parts that SplitToSequence makes of an axis.
func (c *call) chunkSizes(extent int) (sizes []int) {
	if c.has(1) && len(c.input(1).Shape) > 0 {
		return c.ints(c.input(1))
	}
	each := truncated(c.optionalNumber(1, 1))
	if each < 1 {
		bail.Errorf("split %d is not positive", each)
	}
	bail.If(c.budget.Afford(8 * int64(extent/each)))
	for ; extent > 0; extent -= each {
		sizes = append(sizes, min(each, extent))
	}
	return sizes
}

func concatFromSequence(c *call) *value {
	items := c.items()
	if len(items) == 0 {
		bail.Errorf("the sequence is empty")
	}
	_, s := c.sequenceInput()
	shape := slices.Clone(items[0].Shape)
	if c.flag("new_axis") {
		axis := axisOf(c.intAttr("axis", 0), len(shape)+1)
		if s.stacked != nil {
			return c.moveAxis(s.stacked, 0, axis)
		}
		return c.join(axis, lists.Map(items, func(v *value) *value {
			wantRank(v, len(shape), len(shape))
			return c.reshape(v, slices.Insert(slices.Clone(v.Shape), axis, 1)...)
		})...)
	}
	axis := axisOf(c.intAttr("axis", 0), len(shape))
	if s.stacked == nil {
		return c.join(axis, items...)
	}
	shape[axis] = times(shape[axis], len(items))
	return c.reshape(c.moveAxis(s.stacked, 0, axis), shape...)
}

// sequenceMap translates its body for each item.
func sequenceMap(c *call) *value {
	g, count := c.bodyAttr("body"), len(c.items())
	wantLength("the list of the body's inputs", g.inputs, len(c.inputs))
	wantLength("the list of the body's outputs", g.outputs, len(c.outputs))
	arguments := lists.Map(c.inputs, c.bound)
	made, last := make([][]*value, len(g.outputs)), make([]binding, len(g.outputs))
	for i := range count {
		for j, argument := range arguments {
			s := c.sequences[argument.value]
			if s != nil {
				wantLength("input "+c.inputs[j], s.items, count)
				argument.value = s.items[i]
			}
			c.bind(g.inputs[j].name, argument)
		}
		last = c.expand(g, span(0, len(g.outputs)))
		for j, result := range last {
			made[j] = append(made[j], c.bare(c.tensor(result.value)))
		}
	}
	for j, items := range made {
		d := g.outputs[j].dataType.atPort()
		if count > 0 {
			d = items[0].DType
		}
		last[j].value = c.newSequence(d, &sequence{items: items})
	}
	return c.results(last)
}

// tensor refuses a sequence.
func (b *builder) tensor(v *value) *value {
	if b.sequences[v] != nil {
		bail.Errorf("%q is a sequence, want a tensor", v.Name)
	}
	return v
}

// flattenConcats takes a Concat that has yet to run apart, so that what a loop appends to is copied just once.
func (b *builder) flattenConcats(axis int, parts []*value) []*value {
	const mostParts = 256
	first := parts[0]
	if b.trace == nil || b.trace.known[first] != nil || b.isConstant(first) || first.Producer == nil {
		return parts
	}
	if first.Producer.Op != (opr.Concat{Axis: axis}) || len(first.Producer.Inputs) >= mostParts {
		return parts
	}
	return slices.Concat(first.Producer.Inputs, parts[1:])
}
