package onnx

import (
	"fmt"
	"maps"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/dag"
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

// schedule returns the nodes that outputs depend on, each after those it reads from.
// They keep the order of the file if it is such an order.
func (m *Model) schedule(outputs []string) []*node {
	needed := make(map[*node]bool, len(m.nodes))
	for pending := slices.Clone(outputs); len(pending) > 0; pending = pending[1:] {
		if n := m.producers[pending[0]]; n != nil && !needed[n] {
			needed[n], pending = true, append(pending, n.reads()...)
		}
	}
	nodes := slices.DeleteFunc(slices.Clone(m.nodes), func(n *node) bool { return !needed[n] })
	indices := make(map[*node]int, len(nodes))
	for i, n := range nodes {
		indices[n] = i
	}
	order, cycle := dag.Order(len(nodes), func(i int) (sources []int) {
		for _, name := range nodes[i].reads() {
			if source := m.producers[name]; source != nil {
				sources = append(sources, indices[source])
			}
		}
		return sources
	})
	if cycle != nil {
		path := dag.Describe(cycle, func(i int) string { return nodes[i].outputs[0] })
		bail.If(nodes[cycle[0]].blame(fmt.Errorf("it depends on its own output: %s", path)))
	}
	sorted := make([]*node, len(nodes))
	for i, at := range order {
		sorted[i] = nodes[at]
	}
	return sorted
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
