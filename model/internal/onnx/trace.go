package onnx

import (
	"hash/maphash"
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/base/dynamic"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/model/internal/stored"
	"github.com/layoutopt/layoutopt/opr"
)

// trace is the state of a translation that takes place during a run.
//
// Nodes are translated as ever, into a graph of static shapes. When a translator needs the elements
// of a value, as NonZero does or a Reshape to a computed shape, the nodes that lead to it are run:
// one by one if they are light, and as a compiled program if they are heavy. So every operator that
// can be imported can also follow a cut, with one translator.
type trace struct {
	engine dynamic.Engine
	// known holds the values that have been computed.
	known map[*value]*graph.Tensor
	// readers counts the nodes that have yet to read each ONNX tensor.
	readers map[string]int

	current *origin
	origins map[*graph.Node]*origin
	// keys holds the key of the translation that made each ONNX tensor.
	keys map[string]uint64
}

// origin is the translation of one ONNX node.
type origin struct {
	// key is a hash of all that the translation depends on: the node, its inputs' types, the keys of
	// those that are constant, and the elements of the others that it has looked at.
	key maphash.Hash
	// held lists the constants that its operators hold.
	held []*value
}

var traceSeed = maphash.MakeSeed()

// run computes the model's outputs.
func (m *Model) run(e dynamic.Engine, in []*graph.Tensor) (out []*graph.Tensor, err error) {
	defer bail.Catch(&err)
	limit := int64(0)
	if e != nil {
		limit = e.MaxMemory()
	}
	outputs := m.outputNames(nil)
	b := newBuilder(m, stored.NewBudget(limit), newAgenda(m.nodes, outputs))
	b.trace = &trace{
		engine: e, known: map[*value]*graph.Tensor{}, readers: map[string]int{},
		origins: map[*graph.Node]*origin{}, keys: map[string]uint64{},
	}
	walk(append(slices.Clip(m.nodes), &node{inputs: outputs}), func(n *node) {
		for _, name := range n.reads() {
			b.trace.readers[name]++
		}
	})
	b.trace.begin(b, &node{})
	for i, info := range m.inputs {
		b.addInput(info, in[i].Shape)
		b.trace.known[b.graph.Inputs[i].Value] = in[i]
	}
	b.translateAll(m.nodes)
	bail.If(b.refusal(outputs))
	b.trace.begin(b, &node{inputs: outputs})
	results := lists.Map(m.outputs, func(info valueInfo) *value { return b.place(b.bare(b.atPort(info.name, info.dataType))) })
	return b.force(results...), nil
}

// begin starts the translation of n.
func (t *trace) begin(b *builder, n *node) {
	t.current = &origin{}
	key := &t.current.key
	key.SetSeed(traceSeed)
	for _, name := range n.outputs {
		maphash.WriteComparable(key, name)
	}
	for _, name := range n.reads() {
		v := b.values[name]
		if v != nil && (b.isConstant(v) || b.sequences[v] != nil) {
			maphash.WriteComparable(key, t.keys[name])
		} else if v != nil {
			hashType(key, v.Type)
		}
	}
}

// end finishes the translation of n.
func (t *trace) end(n *node) {
	for _, name := range n.outputs {
		t.keys[name] = t.current.key.Sum64()
	}
	for _, name := range n.reads() {
		t.readers[name]--
	}
}

// resume goes on with the translation of a node, after that of its body.
func (b *builder) resume(outer *origin, results []binding) {
	b.trace.current = outer
	for _, result := range results {
		maphash.WriteComparable(&outer.key, b.constantsKey(result.value))
	}
}

// constantsKey returns a hash of the types in v, and of the elements of those that are constant.
func (b *builder) constantsKey(v *value) uint64 {
	var key maphash.Hash
	key.SetSeed(traceSeed)
	for _, item := range b.tensorsIn(v) {
		hashType(&key, item.Type)
		if b.isConstant(item) {
			_, _ = key.Write(b.fold(item).Data)
		}
	}
	return key.Sum64()
}

func hashType(h *maphash.Hash, t graph.Type) {
	maphash.WriteComparable(h, t.Encoding)
	maphash.WriteComparable(h, len(t.Shape))
	for _, extent := range t.Shape {
		maphash.WriteComparable(h, extent)
	}
}

// look returns the elements of a value that is not constant, for a translator to act on.
func (b *builder) look(v *value) *graph.Tensor {
	if b.trace == nil {
		bail.If(errNeedsValue)
	}
	t := b.force(v)[0]
	_, _ = b.trace.current.key.Write(t.Data)
	return t
}

// evaluate returns the result of an operator whose shape depends on its inputs' values.
func (b *builder) evaluate(op graph.Op, inputs ...*value) *value {
	n := add(new(graph.Graph), b.freshName(), op, inputs)
	constant := !slices.ContainsFunc(inputs, func(v *value) bool { return !b.isConstant(v) })
	if !constant && b.trace == nil {
		if len(inputs) == 1 {
			wantFixed(b.ofShapes[inputs[0]]...)
		}
		bail.If(errNeedsValue)
	}
	in := make([]*graph.Tensor, len(inputs))
	for i, v := range inputs {
		if b.isConstant(v) {
			in[i] = b.fold(v)
		} else {
			in[i] = b.force(v)[0]
		}
	}
	result := bail.Must(n.Eval(in))[0]
	bail.If(b.budget.Take(int64(len(result.Data))))
	if constant {
		return b.literal(result)
	}
	v := b.graph.AddInput(n.Name, result.Type)
	b.trace.known[v] = result
	return v
}

// force computes values of the graph.
func (b *builder) force(values ...*value) []*graph.Tensor {
	t := b.trace
	nodes := t.pending(values)
	if t.engine != nil && dynamic.WorthCompiling(nodes...) {
		b.runCompiled(nodes, values)
	} else {
		for _, n := range nodes {
			b.runNode(n)
		}
	}
	return t.tensors(values)
}

// pending returns the nodes that must yet run for some values, in order.
func (t *trace) pending(values []*value) []*graph.Node {
	sink := &value{Producer: &graph.Node{Inputs: values}}
	nodes := makers(sink, func(v *value) bool { return t.known[v] == nil && v.Producer != nil })
	return nodes[:len(nodes)-1]
}

// tensors returns values that are known. An input may have been given a scale since.
func (t *trace) tensors(values []*value) []*graph.Tensor {
	return lists.Map(values, func(v *value) *graph.Tensor { return &graph.Tensor{Type: v.Type, Data: t.known[v].Data} })
}

func (t *trace) learn(values []*value, tensors []*graph.Tensor) {
	for i, v := range values {
		t.known[v] = tensors[i]
	}
}

func (b *builder) fillHeldBy(n *graph.Node) {
	for _, v := range b.trace.origins[n].held {
		b.fill(v)
	}
}

func (b *builder) runNode(n *graph.Node) {
	t := b.trace
	b.fillHeldBy(n)
	if op, ok := n.Op.(opr.Constant); ok {
		t.known[n.Outputs[0]] = op.Value
		return
	}
	in := t.tensors(n.Inputs)
	if !computes(n) {
		t.learn(n.Outputs, in)
		return
	}
	b.takeMemory(n.Outputs)
	if t.engine == nil {
		t.learn(n.Outputs, bail.Must(n.Eval(in)))
	} else {
		t.learn(n.Outputs, bail.Must(t.engine.Node(n, in)))
	}
}

func (b *builder) takeMemory(values []*value) {
	for _, v := range values {
		bail.If(b.budget.Take(int64(v.Bytes())))
	}
}

// runCompiled runs nodes as one program, which gives the wanted values and those that nodes to come will read.
func (b *builder) runCompiled(nodes []*graph.Node, wanted []*value) {
	t, kept, made := b.trace, b.neededAfter(nodes, wanted), map[*value]bool{}
	var key maphash.Hash
	key.SetSeed(traceSeed)
	var inputs, outputs []*value
	for _, n := range nodes {
		maphash.WriteComparable(&key, n.Name)
		maphash.WriteComparable(&key, t.origins[n].key.Sum64())
		for _, v := range n.Inputs {
			maphash.WriteComparable(&key, v.Name)
			if !made[v] {
				hashType(&key, v.Type)
				inputs, made[v] = append(inputs, v), true
			}
		}
		for _, v := range n.Outputs {
			made[v] = true
			if kept[v] {
				outputs = append(outputs, v)
			}
			maphash.WriteComparable(&key, kept[v])
		}
	}
	b.takeMemory(outputs)
	build := func() *graph.Graph { return b.subgraph(nodes, inputs, outputs) }
	t.learn(outputs, bail.Must(t.engine.Graph(key.Sum64(), build, t.tensors(inputs))))
}

// neededAfter returns the wanted values, and those that will be read once some nodes have run. It leaves out
// what is read only by a node that a translator has made and then done without.
func (b *builder) neededAfter(nodes []*graph.Node, wanted []*value) map[*value]bool {
	live := slices.Clone(wanted)
	for name, v := range b.values {
		if b.trace.readers[name] > 0 {
			live = append(live, b.tensorsIn(v)...)
		}
	}
	live = slices.DeleteFunc(live, b.isConstant)
	needed := map[*value]bool{}
	for _, v := range live {
		needed[v] = true
	}
	for _, n := range b.trace.pending(live) {
		if !slices.Contains(nodes, n) {
			for _, v := range n.Inputs {
				needed[v] = needed[v] || !isPlacedConstant(v)
			}
		}
	}
	return needed
}

func isPlacedConstant(v *value) bool { return v.Producer != nil && len(v.Producer.Inputs) == 0 }

// subgraph returns a copy of nodes as a graph of their own.
func (b *builder) subgraph(nodes []*graph.Node, inputs, outputs []*value) *graph.Graph {
	g, copies := &graph.Graph{}, map[*value]*value{}
	for _, v := range inputs {
		copies[v] = g.AddInput(v.Name, v.Type)
	}
	for _, n := range nodes {
		b.fillHeldBy(n)
		operands := lists.Lookup(copies, n.Inputs)
		for i, v := range add(g, n.Name, n.Op, operands).Outputs {
			v.Name, copies[n.Outputs[i]] = n.Outputs[i].Name, v
		}
	}
	for _, v := range outputs {
		g.AddOutput(copies[v])
	}
	return g
}
