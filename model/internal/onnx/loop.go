package onnx

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/model/internal/onnxpb"
	"github.com/layoutopt/layoutopt/opr"
)

// An iteration is a Loop or a Scan.
type iteration struct {
	*call
	body *body
	// limit is an int64 and condition a bool, both scalars.
	limit, condition *value
	initial          []binding
	// gathered lists the outputs of the body that are stacked, and read.
	gathered []int
	// trip translates the body, and returns the next condition, the carried values and those to gather.
	trip func(number *value, carried []binding) (*value, []binding, []binding)
}

// run returns the last carried values, and then the stacked ones.
func (it *iteration) run() (results []binding) {
	if it.isWorthANode() {
		held := len(it.held)
		err := bail.Try(func() { results = it.node() })
		for i := held; it.trace != nil && i < len(it.held); i++ {
			it.fill(it.held[i])
		}
		if err == nil {
			return results
		}
		if !errors.Is(err, errNeedsValue) {
			bail.If(err)
		}
	}
	return it.unroll()
}

// isWorthANode is false for a loop that folds or makes a trip at most, and during a run that compiles nothing.
func (it *iteration) isWorthANode() bool {
	const mostFolded = 1024
	switch {
	case it.trace != nil && it.trace.engine == nil, it.isConstant(it.condition) && it.number(it.condition) == 0:
		return false
	case !it.isConstant(it.limit):
		return true
	}
	limit := it.integer(it.limit)
	return limit > mostFolded || limit > 1 && len(it.captures()) > 0
}

// node translates the body once, for an opr.While. A carried sequence must keep its length, or else only be appended to.
// What is appended is then gathered.
func (it *iteration) node() []binding {
	b := it.builder
	var kept, appended []int
	for i, each := range it.initial {
		if b.sequences[each.value] == nil {
			kept = append(kept, i)
		} else {
			appended = append(appended, i)
		}
	}
	var results []binding
	if appended != nil && bail.Try(func() { results = it.nodeThat(kept, appended) }) == nil {
		return results
	}
	return it.nodeThat(span(0, len(it.initial)), nil)
}

// nodeThat carries some of the carried values, and gathers what is appended to the others.
func (it *iteration) nodeThat(kept, appended []int) []binding {
	b, inRun := it.builder, it.trace != nil
	first := lists.Pick(it.initial, kept)
	operands, captured := append([]*value{it.limit, it.condition}, b.ungroup(first)...), it.captures()
	op := opr.While{Carried: len(operands) - 1}
	var next, gathered []binding
	op.Body = it.subgraphOf(operands, captured, func(inputs []*value) []*value {
		now := slices.Clone(it.initial)
		for i, each := range b.regroup(first, inputs[2:]) {
			now[kept[i]] = each
		}
		for _, i := range appended {
			now[i].value = b.newSequence(now[i].value.DType, &sequence{earlier: it.initial[i].value})
		}
		var condition *value
		condition, next, gathered = it.trip(inputs[0], now)
		b.wantAlike(first, lists.Pick(next, kept))
		holds := func(v *value) bool { return b.isConstant(v) && b.number(v) != 0 }
		if holds(it.condition) && holds(condition) && b.isConstant(it.limit) && b.integer(it.limit) <= math.MaxInt32 {
			op.Trips = int(b.integer(it.limit))
		}
		for _, i := range appended {
			s := b.sequences[next[i].value]
			if s == nil || s.earlier != it.initial[i].value || op.Trips == 0 || op.Trips > maxUnrolled {
				bail.If(errNeedsValue)
			}
		}
		for _, each := range gathered {
			b.tensor(each.value)
			if op.Trips == 0 && (each.substituted != 0 || inRun) { // nothing could convert what is dynamic, or read it
				bail.If(errNeedsValue)
			}
		}
		return append([]*value{condition}, b.ungroup(slices.Concat(lists.Pick(next, kept), gathered, lists.Pick(next, appended)))...)
	})
	outputs := it.control(op, operands, captured)
	results, stacks := slices.Concat(next, b.regroup(gathered, outputs[op.Carried:])), outputs[op.Carried+len(gathered):]
	for i, each := range b.regroup(first, outputs[1:]) {
		results[kept[i]] = each
	}
	for _, i := range appended {
		count := len(b.tensorsIn(next[i].value))
		results[i].value, stacks = b.appendStacks(it.initial[i].value, stacks[:count]), stacks[count:]
	}
	return results
}

// appendStacks returns a sequence with one slice of each stack appended for each trip.
func (b *builder) appendStacks(to *value, stacks []*value) *value {
	old := b.sequences[to]
	s := &sequence{items: slices.Clone(old.items), earlier: old.earlier}
	if len(stacks) == 1 && len(s.items) == 0 && s.earlier == nil {
		s.stacked = stacks[0]
	}
	sliced := lists.Map(stacks, func(stack *value) []*value { return b.slicesOf(stack, 0) })
	for trip := 0; len(sliced) > 0 && trip < len(sliced[0]); trip++ {
		s.items = append(s.items, lists.Map(sliced, func(items []*value) *value { return items[trip] })...)
	}
	return b.newSequence(to.DType, s)
}

// wanted returns the body's outputs from first on whose results, from result on, are read.
func (c *call) wanted(g *body, first, result int) []int {
	if len(c.outputs) > result+len(g.outputs)-first || first > len(g.outputs) {
		bail.Errorf("its body has only %d outputs", len(g.outputs))
	}
	return slices.DeleteFunc(span(first, len(g.outputs)), func(i int) bool { return !c.wants(result + i - first) })
}

// scalarInput returns an input of one element and some type, or else a default.
func (c *call) scalarInput(i int, otherwise *graph.Tensor) *value {
	if !c.has(i) {
		return c.literal(otherwise)
	}
	return c.oneElement(c.input(i), otherwise.DType)
}

func (b *builder) oneElement(v *value, d formats.DType) *value {
	if b.tensor(v).Shape.Size() != 1 || v.DType != d {
		bail.Errorf("%q is %v, want one %v", v.Name, v.Type, d)
	}
	return b.reshape(v)
}

func loop(c *call) *value {
	g, carried := c.bodyAttr("body"), max(len(c.inputs)-2, 0)
	wantLength("the list of the body's inputs", g.inputs, 2+carried)
	it := &iteration{
		call: c, body: g, initial: lists.Map(c.inputs[len(c.inputs)-carried:], c.bound), gathered: c.wanted(g, 1+carried, carried),
		limit: c.scalarInput(0, graph.TensorOf([]int64{math.MaxInt64})), condition: c.scalarInput(1, graph.TensorOf([]bool{true})),
	}
	it.trip = func(number *value, now []binding) (*value, []binding, []binding) {
		for i, v := range []*value{number, c.scalar(formats.Bool, 1)} { // either may be declared a vector of one
			c.bind(g.inputs[i].name, binding{value: c.reshape(v, ones(len(g.inputs[i].shape))...)})
		}
		for i, each := range now {
			c.bind(g.inputs[2+i].name, each)
		}
		out := c.expand(g, append(span(0, 1+carried), it.gathered...))
		return c.oneElement(out[0].value, formats.Bool), out[1 : 1+carried], out[1+carried:]
	}
	results := it.run()
	all := slices.Concat(results[:carried], make([]binding, len(g.outputs)-carried))
	for i, output := range it.gathered {
		all[output-1] = results[carried+i]
	}
	return c.results(all)
}

// entry returns one of the integers that an attribute has for each of some tensors, or else 0.
func (n *node) entry(name string, i, count int) int {
	entries := n.intsAttr(name)
	if len(entries) == 0 {
		return 0
	}
	wantLength(name, entries, count)
	return entries[i]
}

// scan is a Loop that picks a slice of some inputs in each trip.
func scan(c *call) *value {
	g, scanned := c.bodyAttr("body"), c.intAttr("num_scan_inputs", 0)
	if scanned < 1 || scanned > len(c.inputs) {
		bail.Errorf("num_scan_inputs is %d, want 1 to %d", scanned, len(c.inputs))
	}
	wantLength("the list of the body's inputs", g.inputs, len(c.inputs))
	carried, axes := len(c.inputs)-scanned, make([]int, scanned)
	for i := range axes {
		axes[i] = axisOf(c.entry("scan_input_axes", i, scanned), len(c.input(carried+i).Shape))
	}
	length := c.input(carried).Shape[axes[0]]
	for i, axis := range axes {
		x := c.input(carried + i)
		if x.Shape[axis] != length {
			bail.Errorf("%q is %v, want %d along axis %d, as the first scanned input has", c.inputs[carried+i], x.Shape, length, axis)
		}
	}
	it := &iteration{
		call: c, body: g, initial: lists.Map(c.inputs[:carried], c.bound), gathered: c.wanted(g, carried, carried),
		limit: c.scalar(formats.Int64, float64(length)), condition: c.scalar(formats.Bool, 1),
	}
	it.trip = func(number *value, now []binding) (*value, []binding, []binding) {
		for i, each := range now {
			c.bind(g.inputs[i].name, each)
		}
		for i, axis := range axes {
			x, at := c.input(carried+i), number
			if c.entry("scan_input_directions", i, scanned) != 0 {
				at = c.apply(opr.Arithmetic{Mode: opr.OpSub}, c.scalar(formats.Int64, float64(length-1)), number)
			}
			slice := c.zeros(x.DType, without(x.Shape, []int{axis}))
			if length > 0 {
				slice = c.lookUp(x, axis, at)
			}
			c.bind(g.inputs[carried+i].name, binding{slice, c.types[c.inputs[carried+i]]})
		}
		out := c.expand(g, append(span(0, carried), it.gathered...))
		return it.condition, out[:carried], out[carried:]
	}
	results := it.run()
	all := slices.Concat(results[:carried], make([]binding, 1+len(g.outputs)-carried))
	for i, output := range it.gathered {
		y, count := results[carried+i].value, len(g.outputs)-carried
		if c.entry("scan_output_directions", output-carried, count) != 0 {
			backwards := span(0, length)
			slices.Reverse(backwards)
			y = c.pick(y, 0, backwards)
		}
		y = c.moveAxis(y, 0, axisOf(c.entry("scan_output_axes", output-carried, count), len(y.Shape)))
		all[output] = binding{y, results[carried+i].substituted}
	}
	return c.results(all)
}

func (b *builder) zeros(d formats.DType, shape formats.Shape) *value {
	return b.broadcast(b.scalar(d, 0), shape)
}

// maxUnrolled bounds the nodes that a loop is written out as before a run. A longer one is left to the tail.
const maxUnrolled = graph.MaxNodes / 4

// unroll translates the body for each trip, so its shapes may differ from one to the next.
func (it *iteration) unroll() []binding {
	b, before := it.builder, len(it.made)
	carried, condition := it.initial, it.condition
	stacks := make([][]*value, len(it.gathered))
	var last []binding
	number := int64(0)
	for limit := b.integer(it.limit); number < limit && b.number(condition) != 0; number++ {
		switch {
		case b.trace == nil && len(b.made)-before > maxUnrolled:
			bail.If(errNeedsValue)
		case len(b.made) > maxMade/2 || len(b.graph.Nodes) > graph.MaxNodes/2:
			bail.Errorf("its shapes differ between trips, and %d of those are too many to write out: %w", number, onnxpb.ErrTooManyNodes)
		case b.trace != nil && b.trace.engine != nil:
			bail.If(b.trace.engine.Err())
		}
		condition, carried, last = it.trip(b.literal(graph.TensorOf([]int64{number})), carried)
		for _, each := range carried {
			bail.If(b.budget.Afford(int64(each.value.Bytes())))
		}
		for i, each := range last {
			stacks[i] = append(stacks[i], b.bare(b.tensor(each.value)))
		}
	}
	if number == 0 {
		return slices.Concat(carried, it.noneGathered())
	}
	for i, items := range stacks {
		last[i].value = b.stack(&sequence{items: items})
	}
	return slices.Concat(carried, last)
}

// noneGathered returns the stacks of a loop that makes no trip. If its body cannot even be translated, they are as declared.
func (it *iteration) noneGathered() (stacks []binding) {
	if len(it.gathered) == 0 {
		return nil
	}
	err := bail.Try(func() { _, _, stacks = it.trip(it.scalar(formats.Int64, 0), it.initial) })
	for i, output := range it.gathered {
		if err != nil {
			declared := it.body.outputs[output]
			shape := lists.Map(declared.shape, func(extent int) int { return max(extent, 0) })
			d := cmp.Or(declared.dataType, typeFloat)
			stacks = append(stacks, binding{it.zeros(d.element().DType, shape), d.ifSubstituted()})
		}
		stacks[i].value = it.zeros(stacks[i].value.DType, slices.Concat(formats.Shape{0}, stacks[i].value.Shape))
	}
	return stacks
}
