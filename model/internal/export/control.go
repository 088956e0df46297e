package export

import (
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/unplan"
	"github.com/layoutopt/layoutopt/model/internal/onnxpb"
	"github.com/layoutopt/layoutopt/opr"
)

// A subgraph is the value of an attribute.
type subgraph struct {
	name    string
	in, out []*tensor
	nodes   []*node
}

// nested gathers the nodes that write adds, which returns the outputs.
func (s *scope) nested(name string, in []*tensor, write func() []*tensor) *subgraph {
	g, outer, stem := &subgraph{name: name, in: in}, s.nodes, s.stem
	s.nodes = nil
	for _, y := range write() {
		g.out = append(g.out, s.unary("Identity", y)) // each must be made within it, and for itself
	}
	g.nodes, s.nodes, s.stem = s.nodes, outer, stem
	return g
}

// body writes the nodes of g, in standard operators.
func (s *scope) body(g *graph.Graph, in []*tensor) []*tensor {
	values := map[*graph.Value]*tensor{}
	for i, port := range g.Inputs {
		values[port.Value] = in[i]
	}
	for _, n := range g.Nodes {
		if !s.isFunction {
			s.stem = n.Name
		}
		if constant, ok := n.Op.(opr.Constant); ok && s.isFunction {
			values[n.Outputs[0]] = s.weight(constant.Value, "")
			continue
		}
		for i, y := range s.standard(n, lists.Lookup(values, n.Inputs)) {
			values[n.Outputs[i]] = y
		}
	}
	return lists.Map(g.Outputs, func(port graph.Port) *tensor { return values[port.Value] })
}

// holding adds a node with subgraphs, whose results have those types.
func (s *scope) holding(op string, in []*tensor, outs []graph.Type, subgraphs ...*subgraph) []*tensor {
	n := &node{op: op, in: in}
	for _, t := range outs {
		y := physical(t)
		y.stem, n.out = s.stem, append(n.out, y)
	}
	n.encode = func(n *node) []*onnxpb.NodeProto {
		p := n.plain()
		for _, g := range subgraphs {
			inner := &scope{nodes: g.nodes}
			s.names.give(slices.Concat(g.in, inner.made()))
			encoded := &onnxpb.GraphProto{Name: &g.name, Node: inner.encodeNodes(), Input: valueInfos(g.in), Output: valueInfos(g.out)}
			p.Attribute = append(p.Attribute, &onnxpb.AttributeProto{Name: &g.name, Type: onnxpb.AttributeProto_GRAPH.Enum(), G: encoded})
		}
		return []*onnxpb.NodeProto{p}
	}
	s.nodes = append(s.nodes, n)
	return n.out
}

// control writes an If or a Loop on tensors that lie as they do in its bodies.
func (s *scope) control(op graph.Op, in []*tensor, outs []graph.Type) []*tensor {
	if loop, ok := op.(opr.While); ok {
		return s.loop(loop, in, outs)
	}
	f := op.(opr.If)
	branch := func(name string, g *graph.Graph) *subgraph {
		return s.nested(name, nil, func() []*tensor {
			if g == nil {
				return s.failure(in[0], outs)
			}
			return s.body(g, in)
		})
	}
	return s.holding("If", in[:1], outs, branch("then_branch", f.Then), branch("else_branch", f.Else))
}

// failure stands for a branch that cannot hold. ONNX has no assertion, so it reads past the end of a vector,
// at an index that no engine can tell beforehand.
func (s *scope) failure(condition *tensor, outs []graph.Type) (results []*tensor) {
	s.stem += "/branch_cannot_hold"
	index := s.with("Add", s.cast(condition, int64Type), 1)
	missing := s.emit("Gather", int64Type, nil, list(s.ints(0), index))
	for _, t := range outs {
		y := physical(t)
		results = append(results, s.shaped("Expand", y.shape, list(s.cast(missing, y.dtype), s.ints(y.shape...))))
	}
	return results
}

// loop passes the condition twice, since ONNX does not give the last as a result.
func (s *scope) loop(op opr.While, in []*tensor, outs []graph.Type) []*tensor {
	operands := slices.Concat(in[:2], in[1:][:op.Carried])
	parameters := lists.Map(operands, func(x *tensor) *tensor { return &tensor{dtype: x.dtype, shape: x.shape, stem: s.stem} })
	body := s.nested("body", parameters, func() []*tensor {
		out := s.body(op.Body, slices.Concat(parameters[:1], parameters[2:], in[1+op.Carried:]))
		return slices.Concat(out[:1], out)
	})
	return s.holding("Loop", operands, outs, body)
}

// controlOnLogical writes an If or a Loop without the plan of its bodies.
func (c *call) controlOnLogical(op graph.Control) []*tensor {
	var bodies []*graph.Graph
	for _, g := range op.Bodies() {
		g = g.Clone()
		unplan.Strip(g)
		bodies = append(bodies, g)
	}
	outs := lists.Map(c.outs, func(t graph.Type) graph.Type { return t.In("") })
	return c.control(op.WithBodies(bodies), c.in, outs)
}
