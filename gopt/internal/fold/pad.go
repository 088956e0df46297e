package fold

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

// A pad is a Pad that a node does itself: around its first input, as part of its window, or after
// the channels of an operand, by a step that extends it.
type pad struct {
	name  string
	input int
	op    opr.Pad
	out   *graph.Value
	// countPad is what a pooling has without it.
	countPad bool
}

func (p pad) variant(from source) *Variant {
	v := &Variant{Node: &graph.Node{Name: p.name, Op: p.op, Outputs: []*graph.Value{p.out}}}
	v.read(from)
	return v
}

// takeOut returns op, and changes its steps, for an input that is padded already.
func (p pad) takeOut(op graph.Op, steps []opr.PostOp) graph.Op {
	if p.input > 0 {
		for i := range steps {
			steps[i].Extend = steps[i].Extend && steps[i].Input != p.input
		}
		return op
	}
	narrow := func(w *opr.Window) {
		for i, less := range slices.Concat(p.op.Before[formats.H:], p.op.After[formats.H:]) {
			w.Pad[i] -= less
		}
	}
	if pool, ok := op.(opr.Pooling); ok {
		narrow(&pool.Window)
		pool.CountPad = p.countPad
		return pool
	}
	common := op.(opr.Convolver).Common()
	narrow(&common.Window)
	return op.(opr.Convolver).WithCommon(common)
}

// pads returns the Pads that were folded into c's node, or everywhere all that it could leave to a Pad.
func (s *Splitter) pads(c *chain, everywhere bool) (pads []pad) {
	n := c.node
	add := func(p pad, given *graph.Node) {
		types, err := p.op.Infer([]graph.Type{n.Inputs[p.input].Type})
		if err != nil {
			return
		}
		// Several nodes may have taken in one Pad, and each now needs its own.
		if given != nil {
			p.name = given.Name
			if s.origin.Into(given.Name) != n.Name {
				s.missed[n] = true
			}
		}
		p.name = s.nodes.take(c, p.name, n.Name+"/pad")
		p.out = &graph.Value{Name: s.values.take(c, "", p.name+"/out"), Type: types[0], Device: graph.CPU}
		pads = append(pads, p)
	}
	host := s.origin.given[n.Name]
	if p, given, ok := s.windowPad(n, host, everywhere); ok {
		add(p, given)
	}
	for input := 1; input < len(n.Inputs); input++ {
		if !slices.ContainsFunc(stepsOf(n.Op), func(step opr.PostOp) bool { return step.Extend && step.Input == input }) {
			continue
		}
		if given := s.channelPad(n, host, n.Inputs[input]); given != nil || everywhere {
			missing := n.Outputs[0].Shape[formats.C] - n.Inputs[input].Shape[formats.C]
			add(pad{input: input, op: opr.Pad{Before: make([]int, 4), After: []int{0, missing, 0, 0}, Border: opr.BorderConstant}}, given)
		}
	}
	return pads
}

// channelPad returns the given node that widened an operand of n.
func (s *Splitter) channelPad(n, host *graph.Node, operand *graph.Value) *graph.Node {
	readers := s.origin.postOps(n)
	if host != nil {
		readers = append(readers, host)
	}
	for _, reader := range readers {
		for _, v := range reader.Inputs {
			if given := s.origin.padding(v); given != nil && given.Inputs[0].Shape.Size() == operand.Shape.Size() && v.Shape.Size() == n.Outputs[0].Shape.Size() {
				return given
			}
		}
	}
	return nil
}

// windowPad returns the part of n's padding that its namesake in the model lacks, and the Pad that it came from.
func (s *Splitter) windowPad(n, host *graph.Node, everywhere bool) (p pad, given *graph.Node, ok bool) {
	amounts, slides := paddingOf(n.Op)
	if !slides || amounts == [4]int{} {
		return p, nil, false
	}
	if host != nil && len(host.Inputs) > 0 {
		given = s.origin.padding(host.Inputs[0])
	}
	_, pools := n.Op.(opr.Pooling)
	if !everywhere || pools {
		if given == nil {
			return p, nil, false
		}
		own, slid := paddingOf(host.Op)
		for i := range amounts {
			amounts[i] -= own[i]
		}
		if !slid || amounts == [4]int{} || slices.Min(amounts[:]) < 0 {
			return p, nil, false
		}
	}
	p.op = opr.Pad{Before: []int{0, 0, amounts[0], amounts[1]}, After: []int{0, 0, amounts[2], amounts[3]}, Border: opr.BorderConstant}
	if pools {
		original, isPad := given.Op.(opr.Pad)
		pool, pooled := host.Op.(opr.Pooling)
		p.op.BorderValue, p.countPad = original.BorderValue, pool.CountPad
		return p, given, isPad && pooled
	}
	return p, given, true
}

// paddingOf returns the padding of a window that slides over its input.
func paddingOf(op graph.Op) ([4]int, bool) {
	switch op := op.(type) {
	case opr.ConvolutionBackwardData:
	case opr.Convolver:
		return op.Common().Pad, true
	case opr.Pooling:
		return op.Pad, !op.Global
	}
	return [4]int{}, false
}
