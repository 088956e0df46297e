package fold

import (
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

// A chain is a node cut into parts. The first is the operator's own work, and each other some post-ops.
type chain struct {
	node *graph.Node
	// plain says that the model has a Convolution, which became a ConvBias only by folding.
	plain bool
	// sources starts with the node's inputs, and may repeat some. The parts' steps refer to it.
	sources []source
	parts   []part
	pads    []pad
}

type source struct {
	value *graph.Value
	slots Slots
}

type part struct {
	name string
	// also names the parts that could not be cut from it.
	also  []string
	steps []opr.PostOp
	// rounding follows steps where the next part is folded in. It does in registers what storing out in 8 bits does.
	rounding []opr.PostOp
	out      *graph.Value
}

// steps returns the post-ops of a run of parts, without a last rounding.
func (c *chain) steps(first, last int) (steps []opr.PostOp) {
	for _, p := range c.parts[first:last] {
		steps = append(append(steps, p.steps...), p.rounding...)
	}
	return append(steps, c.parts[last].steps...)
}

// readsAgain reports whether several steps read the value of that source.
func (c *chain) readsAgain(source int) bool {
	reads := 0
	for _, step := range stepsOf(c.node.Op) {
		if step.Input > 0 && c.node.Inputs[step.Input] == c.sources[source].value {
			reads++
		}
	}
	return reads > 1
}

func (c *chain) inputs() (values []*graph.Value) {
	for _, s := range c.sources {
		values = append(values, s.value)
	}
	return values
}

// variants returns the nodes for a run of parts: one for each choice of the Pads that it takes in.
func (c *chain) variants(first, last int) (variants []*Variant) {
	steps := c.steps(first, last)
	var pads []pad
	for _, p := range c.pads {
		if p.input == 0 && first == 0 || p.input > 0 && slices.ContainsFunc(steps, func(s opr.PostOp) bool { return s.Input == p.input }) {
			pads = append(pads, p)
		}
	}
	for apart := range 1 << len(pads) {
		v := &Variant{Node: &graph.Node{Name: c.parts[first].name, Outputs: []*graph.Value{c.parts[last].out}}}
		op, sources, steps := c.node.Op, slices.Clone(c.sources), slices.Clone(steps)
		if first > 0 {
			op, sources[0] = opr.Elemwise{}, source{c.parts[first-1].out, Private}
		}
		for i, p := range pads {
			if apart&(1<<i) == 0 {
				v.Folded, v.pads, v.ahead = append(v.Folded, p.name), v.pads+1, v.ahead || p.input == 0
			} else {
				op, sources[p.input] = p.takeOut(op, steps), source{p.out, Private}
			}
		}
		v.Folded = append(v.Folded, c.parts[first].also...)
		for _, p := range c.parts[first+1 : last+1] {
			v.Folded = append(append(v.Folded, p.name), p.also...)
		}
		if first == 0 && apart == 0 && v.Outputs[0] == c.node.Outputs[0] {
			v.Op = c.node.Op
			for i, s := range sources {
				if i < len(c.node.Inputs) {
					v.read(s)
				} else {
					v.operand(s)
				}
			}
		} else {
			v.bind(sources, steps)
			v.Op = c.operator(op, steps, v, c.parts[last].rounding != nil)
		}
		if v.infers() {
			variants = append(variants, v)
		}
	}
	return variants
}

// bind gives v the first source and those that steps read, and renumbers the steps.
func (v *Variant) bind(sources []source, steps []opr.PostOp) {
	v.read(sources[0])
	for i, step := range steps {
		if step.Input > 0 {
			steps[i].Input = v.operand(sources[step.Input])
		}
	}
}

// operand returns the input after the first that has s's value, which it adds if need be.
func (v *Variant) operand(s source) int {
	at := slices.Index(v.Inputs[1:], s.value) + 1
	if at == 0 {
		v.read(s)
		return len(v.Inputs) - 1
	}
	v.Slots[at] |= s.slots
	return at
}

func (v *Variant) read(s source) {
	v.Inputs, v.Slots = append(v.Inputs, s.value), append(v.Slots, s.slots)
}

func (v *Variant) infers() bool {
	types, err := v.Op.Infer(graph.Types(v.Inputs))
	return err == nil && types[0].Equal(v.Outputs[0].Type)
}

// operator returns op with those steps, in the form that reads v's inputs and writes its output.
func (c *chain) operator(op graph.Op, steps []opr.PostOp, v *Variant, rounds bool) graph.Op {
	x, out := v.Inputs[0], v.Outputs[0]
	if rounds {
		op, steps = endInStore(op, steps, out.Scale)
	}
	if len(steps) == 0 {
		steps = nil
	}
	if conv, ok := op.(opr.Convolver); ok {
		common := conv.Common()
		common.Post = steps
		if x.IsQuantized() {
			common.Output = out.Encoding
		}
		if c.plain && common.Bias == nil && steps == nil && conv.Kind() != (opr.Depthwise{}).Kind() {
			return opr.Convolution{Conv: common}
		}
		return conv.WithCommon(common)
	}
	chained, ok := op.(opr.Chained)
	switch {
	case !ok:
		return op
	case !isElementwise(op):
		return chained.WithChain(steps)
	case steps == nil:
		return opr.TypeCvt{Output: out.Encoding}
	case x.Encoding != out.Encoding || slices.ContainsFunc(v.Inputs, (*graph.Value).IsQuantized):
		return opr.ElemwiseMultiType{Elemwise: opr.Elemwise{Steps: steps}, Output: out.Encoding}
	default:
		return opr.Elemwise{Steps: steps}
	}
}
