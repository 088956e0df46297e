package onnx

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/suggest"
	"github.com/layoutopt/layoutopt/model/internal/ports"
	"github.com/layoutopt/layoutopt/model/internal/stored"
	"github.com/layoutopt/layoutopt/opr"
)

// Graph translates the nodes that the outputs depend on.
func (m *Model) Graph(r ports.Request) (_ *graph.Graph, err error) {
	defer bail.Catch(&err)
	b := ports.Narrowing(r, m.build)
	b.fillHeld()
	return b.graph, nil
}

// Lacks returns what keeps the whole model from being imported.
func (m *Model) Lacks() []Lack {
	r := ports.Request{Budget: stored.NewBudget(0)}
	if refusal, ok := errors.AsType[*RefusalError](bail.Try(func() { m.build(r) })); ok {
		return refusal.Lacks
	}
	return nil
}

// build makes the graph, but for the elements of its folded constants.
func (m *Model) build(r ports.Request) *builder {
	if m.opset < oldestOpset {
		bail.If(&RefusalError{Lacks: []Lack{{What: fmt.Sprintf("opset %d is too old: convert the model to opset 7 or later", m.opset), Where: "opset_import"}}})
	}
	outputs := m.outputNames(r.Outputs)
	a := m.agendaFor(outputs)
	b, nodes := newBuilder(m, r.Budget, a), a.nodes
	b.keepUnknown, b.log, b.folded, b.refuted = r.KeepUnknown, r.Logger, r.Folded, r.Refuted
	b.translations = make(map[*node]translation, len(nodes))
	b.noticeUnknowns(nodes)
	b.addConstants(r.Constants)
	inputs := slices.DeleteFunc(slices.Concat(m.inputs, m.optionalInputs), func(in valueInfo) bool {
		_, fed := r.Shapes[in.name]
		if r.Constants[in.name] != nil || len(r.Outputs) > 0 && !b.read[in.name] || m.initializers[in.name] != nil && !fed {
			return true
		}
		b.lost[in.name] = !in.dataType.isPort()
		if b.lost[in.name] {
			b.refused.add(fmt.Sprintf("an input of %v", in.dataType), in.name)
		}
		return b.lost[in.name]
	})
	err := bail.Try(func() {
		for i, shape := range bail.Must(r.Resolve(lists.Map(inputs, valueInfo.port))) {
			b.addInput(inputs[i], shape)
		}
		b.translateAll(nodes)
	})
	// What is lacked matters more than another fault. But a branch that was not reached may never be taken.
	if err != nil && (len(b.refused.Lacks) > 0 || !b.keepUnknown && slices.ContainsFunc(nodes, func(n *node) bool { return b.lacks(n) != nil })) {
		b.noteLacks(nodes...)
		bail.If(&b.refused)
	}
	bail.If(err)
	bail.If(b.refusal(outputs))
	b.addTail(outputs)
	portTypes := map[string]dataType{}
	for _, out := range m.outputs {
		portTypes[out.name] = out.dataType
	}
	for _, name := range outputs {
		err := bail.Try(func() {
			b.graph.Outputs = append(b.graph.Outputs, graph.Port{Name: name, Value: b.place(b.atPort(name, portTypes[name]))})
		})
		if err != nil {
			bail.Errorf("output %q: %w", name, err)
		}
	}
	b.graph.Prune()
	b.addAliases(nodes)
	bail.If(b.graph.Verify())
	bail.If(r.Budget.AffordRun(b.graph))
	return b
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
		listed = lists.Map(m.outputs, func(out valueInfo) string { return out.name })
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(listed, func(name string) bool {
		twice := seen[name]
		seen[name] = true
		return twice
	})
}

func (b *builder) addInput(in valueInfo, shape formats.Shape) {
	b.stem = in.name
	b.bindSymbols(in, shape)
	v := b.graph.AddInput(in.name, graph.Type{Encoding: graph.Encoding{DType: in.dataType.atPort()}, Shape: shape})
	b.unread[v] = true
	if v.DType == formats.Float16 {
		v = b.apply(opr.TypeCvt{}, v)
	}
	b.values[in.name], b.types[in.name], b.fed[in.name] = v, in.dataType.ifSubstituted(), true
}

// addConstants gives inputs their values, which the caller has checked.
func (b *builder) addConstants(constants map[string]*graph.Tensor) {
	for _, in := range slices.Concat(b.model.inputs, b.model.optionalInputs) {
		t := constants[in.name]
		if t == nil {
			continue
		}
		b.stem = in.name
		b.bindSymbols(in, t.Shape)
		v := b.literal(t)
		if v.DType == formats.Float16 {
			v = b.apply(opr.TypeCvt{}, v)
		}
		v.Name, b.named[in.name] = in.name, true
		b.bind(in.name, binding{v, in.dataType.ifSubstituted()})
	}
}

// atPort returns a tensor as the caller gets it, given the type that the file declares for it.
func (b *builder) atPort(name string, declared dataType) *value {
	b.stem = name
	v := b.tensor(b.lookup(name))
	if declared == typeFloat16 && b.fed[name] { // the input itself, from ahead of its conversion
		return v.Producer.Inputs[0]
	}
	if declared == typeFloat16 && !v.Dynamic {
		return b.apply(opr.TypeCvt{Output: graph.Encoding{DType: formats.Float16}}, v)
	}
	return v
}

// translateAll translates each node that can be now. The others are postponed or lost.
func (b *builder) translateAll(nodes []*node) {
	for _, n := range nodes {
		reads := n.surelyReads()
		readsAny := func(of map[string]bool) bool {
			return slices.ContainsFunc(reads, func(name string) bool { return of[name] })
		}
		if b.lacks(n) != nil && !b.keepUnknown || readsAny(b.lost) {
			b.lose(n)
			continue
		}
		var branch []*node
		err := errNeedsValue
		if !slices.ContainsFunc(reads, b.isLate) {
			err = bail.Try(func() { branch = b.translate(n) })
		}
		reads = n.reads()
		switch {
		case err == nil:
			b.translateAll(branch)
		case !errors.Is(err, errNeedsValue):
			bail.If(b.blame(n, n.named(err)))
		case readsAny(b.lost) || !b.keepUnknown && b.lacksWithin(n):
			b.lose(n)
		default:
			b.postpone(n)
		}
	}
}

func (b *builder) lacksWithin(n *node) (lacks bool) {
	walk([]*node{n}, func(n *node) { lacks = lacks || b.lacks(n) != nil })
	return lacks
}

// translate adds what stands for n, and gives the results the names of its outputs.
// For an If, it returns the nodes to translate in its place.
func (b *builder) translate(n *node) (branch []*node) {
	first := slices.IndexFunc(n.outputs, func(name string) bool { return name != "" })
	if first < 0 {
		return nil
	}
	b.stem = n.outputs[first]
	if b.trace != nil {
		b.trace.begin(b, n)
		defer b.trace.end(n)
	}
	earlier := len(b.made)
	c := &call{builder: b, node: n}
	translator := opaque
	b.quotients = nil
	if !slices.Contains(takesOpen, n.opType) || b.lacks(n) != nil {
		for _, name := range n.inputs {
			v := b.values[name]
			if v != nil {
				wantFixed(v.Shape...)
			}
		}
	}
	switch {
	case n.op == "If" && (b.trace != nil || b.isConstant(c.input(0))):
		return c.takenBranch()
	case b.lacks(n) == nil && (!b.keepUnknown || !n.hasBodies() || !b.lacksWithin(n)):
		translator = translators[n.op]
	}
	if n.hasBodies() {
		for _, v := range c.captures() {
			wantFixed(slices.Concat(v.Shape, b.ofShapes[v])...)
		}
	}
	results := append([]*value{c.followArithmetic(translator(c))}, c.moreResults...)
	if b.translations != nil {
		b.translations[n] = translation{b.made[earlier:], results[0]}
	}
	for i, name := range n.outputs {
		if name == "" || i >= len(results) || results[i] == nil {
			continue
		}
		v := results[i]
		b.values[name] = v
		b.types[name] = c.substitutedType(i, v)
		if !b.named[name] && slices.Contains(b.made[earlier:], v.Producer) {
			v.Name, b.named[name] = name, true
			if v == v.Producer.Outputs[0] || i == first && v.Producer.Bodies() != nil {
				v.Producer.Name = name
			}
		}
	}
	return nil
}
