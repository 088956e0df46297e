package onnx

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/suggest"
	"github.com/layoutopt/layoutopt/model/internal/bail"
	"github.com/layoutopt/layoutopt/model/internal/ports"
	"github.com/layoutopt/layoutopt/opr"
)

// Graph translates the nodes that the outputs depend on.
func (m *Model) Graph(r ports.Request) (_ *graph.Graph, err error) {
	defer bail.Catch(&err)
	outputs := m.outputNames(r.Outputs)
	nodes := m.schedule(outputs)
	if !r.KeepUnknown {
		bail.If(m.refuseUnsupported(nodes, outputs))
	}

	b := newBuilder(m, r.Budget)
	read := namesRead(nodes, outputs)
	for _, in := range m.inputs {
		if len(r.Outputs) == 0 || read[in.name] {
			b.addInput(in, bail.Must(r.Shape(in.port())))
		}
	}
	for _, n := range nodes {
		if err := bail.Try(func() { b.translate(n) }); err != nil {
			return nil, n.blame(err)
		}
	}
	halves := map[string]bool{}
	for _, out := range m.outputs {
		halves[out.name] = out.dataType == typeFloat16
	}
	for _, name := range outputs {
		if err := bail.Try(func() { b.addOutput(name, halves[name]) }); err != nil {
			return nil, fmt.Errorf("output %q: %w", name, err)
		}
	}
	b.graph.Prune()
	bail.If(b.graph.Verify())
	bail.If(r.Budget.AffordRun(b.graph))
	b.fillHeld()
	return b.graph, nil
}

// outputNames returns the outputs asked for, or else the model's own, each once.
func (m *Model) outputNames(asked []string) []string {
	listed := slices.Clone(asked)
	for _, name := range asked {
		isInput := slices.ContainsFunc(m.inputs, func(in valueInfo) bool { return in.name == name })
		if m.producers[name] == nil && m.initializers[name] == nil && !isInput {
			bail.If(suggest.Unknown("tensor", name, slices.Sorted(maps.Keys(m.producers))))
		}
	}
	if len(asked) == 0 {
		for _, out := range m.outputs {
			listed = append(listed, out.name)
		}
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(listed, func(name string) bool {
		twice := seen[name]
		seen[name] = true
		return twice
	})
}

// namesRead returns the tensors that the nodes read, and the outputs.
func namesRead(nodes []*node, outputs []string) map[string]bool {
	read := map[string]bool{}
	for _, name := range outputs {
		read[name] = true
	}
	for _, n := range nodes {
		for _, name := range n.reads() {
			read[name] = true
		}
	}
	return read
}

// schedule returns the nodes that outputs depend on, each after those it reads from,
// and otherwise in the order of the file.
func (m *Model) schedule(outputs []string) []*node {
	roots := make([]*node, len(outputs))
	for i, name := range outputs {
		roots[i] = m.producers[name]
	}
	needed := make(map[*node]bool, len(m.nodes))
	for _, n := range m.postorder(roots) {
		needed[n] = true
	}
	return m.postorder(slices.DeleteFunc(slices.Clone(m.nodes), func(n *node) bool { return !needed[n] }))
}

func (m *Model) postorder(roots []*node) []*node {
	var order []*node
	finished := make(map[*node]bool, len(m.nodes))
	var visit func(*node)
	visit = func(n *node) {
		done, started := finished[n]
		if n == nil || done {
			return
		}
		if started {
			bail.If(n.blame(errors.New("it depends on its own output")))
		}
		finished[n] = false
		for _, name := range n.reads() {
			visit(m.producers[name])
		}
		finished[n], order = true, append(order, n)
	}
	for _, n := range roots {
		visit(n)
	}
	return order
}

func (b *builder) addInput(in valueInfo, shape formats.Shape) {
	b.stem = in.name
	b.bindSymbols(in, shape)
	v := b.graph.AddInput(in.name, graph.Type{Encoding: graph.Encoding{DType: in.dataType.atPort()}, Shape: shape})
	b.unread[v] = true
	if v.DType == formats.Float16 {
		v = b.apply(opr.TypeCvt{}, v)
	}
	b.values[in.name] = v
}

func (b *builder) addOutput(name string, half bool) {
	b.stem = name
	v := b.lookup(name)
	if half {
		v = b.apply(opr.TypeCvt{Output: graph.Encoding{DType: formats.Float16}}, v)
	}
	b.graph.Outputs = append(b.graph.Outputs, graph.Port{Name: name, Value: b.place(v)})
}

// translate adds what stands for n, and gives the results the names of its outputs.
func (b *builder) translate(n *node) {
	first := slices.IndexFunc(n.outputs, func(name string) bool { return name != "" })
	b.stem = n.outputs[first]
	earlier := len(b.made)
	c := &call{builder: b, node: n}
	translator := translators[n.op]
	if b.model.unsupported(n) != "" {
		translator = opaque
	}
	results := append([]*value{translator(c)}, c.moreResults...)
	for i, name := range n.outputs {
		if name == "" || i >= len(results) {
			continue
		}
		v := results[i]
		b.values[name] = v
		if slices.Contains(b.made[earlier:], v.Producer) {
			v.Name = name
			if i == 0 {
				v.Producer.Name = name
			}
		}
	}
}
