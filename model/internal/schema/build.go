package schema

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/base/dag"
	"github.com/layoutopt/layoutopt/internal/base/suggest"
	"github.com/layoutopt/layoutopt/internal/base/unplan"
	"github.com/layoutopt/layoutopt/internal/extent"
	"github.com/layoutopt/layoutopt/model/internal/ports"
	"github.com/layoutopt/layoutopt/model/internal/stored"
	"github.com/layoutopt/layoutopt/opr"
)

// builder makes one graph of a document.
type builder struct {
	graph  *graph.Graph
	budget *stored.Budget
	values map[string]*graph.Value
	nodes  map[string]*nodeEntry
	// tensors is nil if there is no weights file. Then random makes weights up.
	tensors map[string]*graph.Tensor
	// converted holds those that have been read as another type.
	converted map[string]*graph.Tensor
	used      map[string]bool
	random    *randomWeights
	// dimensions and isClass are the document's.
	dimensions dimensions
	isClass    bool
	// spareKeys is room for the keys that are asked of a node, which each leaves to the next.
	spareKeys []string
	// op is the last operator that was read.
	op graph.Op
}

// Graph builds the model for the shapes and outputs that are asked for.
func (d *Document) Graph(r ports.Request) (_ *graph.Graph, err error) {
	defer bail.Catch(&err)
	if d.weights != nil {
		if err = r.Budget.Take(d.weights.size); err == nil {
			_, err = d.weights.tensors()
		}
		if err != nil {
			bail.Errorf("weights %q: %w", d.weights.name, err)
		}
	}
	r.Shapes = maps.Clone(r.Shapes)
	for name, t := range r.Constants {
		r.Shapes[name] = t.Shape
	}
	var b *builder
	shapes := bail.Must(r.Resolve(d.Inputs()))
	if d.dimensions != nil {
		b = d.buildOpen(r, shapes, newRandomWeights())
	} else {
		b = d.buildNarrowed(r)
	}
	if len(r.Constants) > 0 {
		b.fix(r.Constants)
	}
	if len(r.Outputs) > 0 {
		b.cut(r.Outputs)
	}
	if len(r.Outputs) > 0 && b.graph.Ranges != nil {
		asked := map[string]formats.Shape{}
		for i, in := range d.inputs {
			asked[in.name] = shapes[i]
		}
		b.dropUnreadDimensions(asked)
	}
	bail.If(r.Budget.AffordRun(b.graph))
	b.random.fill()
	return b.graph, nil
}

// buildNarrowed is build for inputs whose open extents the nodes may need more of.
func (d *Document) buildNarrowed(r ports.Request) (b *builder) {
	err := bail.Try(func() {
		b = ports.Narrowing(r, func(r ports.Request) *builder {
			return d.build(r, bail.Must(r.Resolve(d.Inputs())), newRandomWeights())
		})
	})
	// In a file that a person wrote, the fault is more likely the node's than its inputs' being open.
	if fixed, ok := errors.AsType[*extent.FixedError](err); ok {
		err = fixed.Err
	}
	bail.If(err)
	return b
}

// build makes d's own graph, for inputs of those shapes.
func (d *Document) build(r ports.Request, shapes []formats.Shape, random *randomWeights) *builder {
	b := &builder{
		graph:  &graph.Graph{Name: d.name, Target: d.target, Metadata: d.Metadata(), Ranges: slices.Clone(d.dimensions), Conditions: slices.Clone(d.conditions)},
		budget: r.Budget, dimensions: d.dimensions, isClass: d.isClass,
		values: make(map[string]*graph.Value, len(d.nodes)), nodes: make(map[string]*nodeEntry, len(d.nodes)),
		used: map[string]bool{}, converted: map[string]*graph.Tensor{}, random: random,
	}
	if d.weights != nil {
		b.tensors = bail.Must(d.weights.tensors())
	}
	for i, shape := range shapes {
		in := d.inputs[i]
		in.source.within(prefix("input %q", in.name), func() { b.addInput(in, shape) })
	}
	b.addNodes(d.wiring)
	d.recordPlannedFor(b.graph)
	if d.classes == nil && !d.isClass { // which have tensors of their own
		b.refuseStrayTensors()
	}
	b.verify()
	return b
}

// addNodes adds w's nodes and outputs.
func (b *builder) addNodes(w wiring) {
	for i := range w.nodes {
		n := &w.nodes[i]
		err := bail.Try(func() { n.source.within(n.inNode, func() { b.addNode(n, w.nodes[i:]) }) })
		if err != nil {
			bail.If(b.asMismatch(n, err))
		}
	}
	for _, out := range w.outputs {
		out.source.within(prefix("output %q", out.name), func() {
			b.graph.Outputs = append(b.graph.Outputs, graph.Port{Name: out.name, Format: out.format, Device: out.device, Value: b.value(out.value, nil)})
		})
	}
}

// asMismatch lets the inputs' open extents be narrowed to suit n, unless the file has dimensions of its own.
func (b *builder) asMismatch(n *nodeEntry, err error) error {
	var shapes []formats.Shape
	for _, name := range n.inputs {
		if b.values[name] == nil || b.dimensions != nil {
			return err
		}
		shapes = append(shapes, b.values[name].Shape)
	}
	return ports.AsMismatch(err, shapes, graph.OpenExtents(b.op)...)
}

func (n *nodeEntry) inNode(err error) error {
	if _, ok := err.(*graph.NodeError); ok {
		return err
	}
	return &graph.NodeError{Node: n.name, Kind: n.operator.defaults.Kind(), Err: err}
}

func (b *builder) define(v *graph.Value) {
	if b.values[v.Name] != nil {
		bail.Errorf("another tensor is named %q", v.Name)
	}
	b.values[v.Name] = v
}

// value returns a tensor that has been made. The nodes still to come help to explain one that has not.
func (b *builder) value(name string, toCome []nodeEntry) *graph.Value {
	v := b.values[name]
	switch {
	case v != nil:
	case slices.ContainsFunc(toCome, func(n nodeEntry) bool { return n.name == name || slices.Contains(n.outputs, name) }):
		bail.Errorf("it reads %q before that is made: %s", name, disorder(toCome))
	default:
		bail.If(suggest.Unknown("tensor", name, slices.Sorted(maps.Keys(b.values))))
	}
	return v
}

// disorder names a cycle among nodes, or else says how to list them.
func disorder(nodes []nodeEntry) string {
	producers := map[string]int{}
	for i, n := range nodes {
		producers[n.name] = i
		for _, name := range n.outputs {
			producers[name] = i
		}
	}
	_, cycle := dag.Order(len(nodes), func(i int) (sources []int) {
		for _, name := range nodes[i].inputs {
			if source, ok := producers[name]; ok {
				sources = append(sources, source)
			}
		}
		return sources
	})
	if cycle == nil {
		return "list each node after those that it reads"
	}
	return "there is a cycle, " + dag.Describe(cycle, func(i int) string { return nodes[i].name })
}

func (b *builder) addInput(in input, shape formats.Shape) {
	v := b.graph.AddInput(in.name, graph.Type{Encoding: in.encoding, Shape: shape, Format: in.format})
	v.Name = in.value
	b.define(v)
	b.graph.Inputs[len(b.graph.Inputs)-1].Device = in.device
	if in.device != "" && b.graph.Target != "" {
		v.Device = in.device
	}
	planned := b.graph.Target != ""
	switch {
	case in.planned != "" && !planned:
		bail.If(errNoTarget("settled"))
	case in.planned != "":
		v.Format = in.planned.For(shape)
	case planned && in.format != formats.Any:
		v.Format = in.format.For(shape)
	}
}

func (b *builder) addNode(entry *nodeEntry, toCome []nodeEntry) {
	if b.nodes[entry.name] != nil {
		bail.Errorf("the node at line %d has that name", b.nodes[entry.name].source.line)
	}
	b.nodes[entry.name] = entry
	r := &reader{record: entry.source.record(), builder: b, node: entry.name}
	r.asked = append(b.spareKeys[:0], wiringKeys...)
	for _, name := range entry.inputs {
		r.inputs = append(r.inputs, b.value(name, toCome))
	}
	plan := readPlan(r.record, b.graph.Target != "")
	op := entry.operator.read(r)
	r.finish()
	b.spareKeys, b.op = r.asked, op

	n := bail.Must(b.graph.Add(entry.name, op, r.inputs...))
	if entry.outputs != nil && len(entry.outputs) != len(n.Outputs) {
		bail.Errorf("it has %d outputs, but %d names for them", len(n.Outputs), len(entry.outputs))
	}
	for i, v := range n.Outputs {
		if entry.outputs != nil {
			v.Name = entry.outputs[i]
		}
		b.define(v)
	}
	if b.graph.Target != "" {
		plan.apply(n)
	}
	if b.tensors == nil {
		b.random.observe(n)
	}
}

// refuseStrayTensors refuses a tensor that is meant for a node which has no use for it: its name is probably misspelled.
func (b *builder) refuseStrayTensors() {
	for _, name := range slices.Sorted(maps.Keys(b.tensors)) {
		dot := strings.LastIndexByte(name, '.')
		if dot >= 0 && !b.used[name] && b.nodes[name[:dot]] != nil {
			n := b.nodes[name[:dot]]
			n.source.within(n.inNode, func() { bail.Errorf("it has no use for %q in the weights file", name) })
		}
	}
}

func (b *builder) verify() {
	err := b.graph.Verify()
	if fault, ok := errors.AsType[*graph.NodeError](err); ok {
		b.nodes[fault.Node].source.fail("%w", err)
	}
	bail.If(err)
}

// fix makes constants of some inputs. That drops a plan, since the rest may now fold.
func (b *builder) fix(constants map[string]*graph.Tensor) {
	g := b.graph
	unplan.Strip(g)
	g.Inputs = slices.DeleteFunc(g.Inputs, func(p graph.Port) bool {
		t, v := constants[p.Name], p.Value
		if t != nil && v.Shape.IsOpen() {
			bail.Errorf("input %q can be a constant only if all the model's dimensions are fixed", p.Name)
		}
		if t != nil {
			v.Producer = &graph.Node{Name: v.Name, Op: opr.Constant{Value: &graph.Tensor{Type: v.Type, Data: t.Data}}, Outputs: []*graph.Value{v}}
			for b.nodes[v.Producer.Name] != nil {
				v.Producer.Name += "'"
			}
			g.Nodes = slices.Insert(g.Nodes, 0, v.Producer)
		}
		return t != nil
	})
}

// cut makes those tensors the outputs. A plan survives only if they were outputs already.
func (b *builder) cut(names []string) {
	g, own, planHolds := b.graph, b.graph.Outputs, true
	g.Outputs = nil
	for i, name := range names {
		at := slices.IndexFunc(own, func(p graph.Port) bool { return p.Name == name })
		switch {
		case slices.Contains(names[:i], name):
		case at >= 0:
			g.Outputs = append(g.Outputs, own[at])
		default:
			g.AddOutput(b.value(name, nil))
			planHolds = false
		}
	}
	g.Prune()
	ports.DropUnread(g)
	if !planHolds {
		unplan.Strip(g)
	}
}
