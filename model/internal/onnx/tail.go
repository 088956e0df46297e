package onnx

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"weak"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/base/dynamic"
	"github.com/layoutopt/layoutopt/internal/extent"
	"github.com/layoutopt/layoutopt/model/internal/ports"
	"github.com/layoutopt/layoutopt/model/internal/stored"
)

// Tail is the part of an ONNX model that lies behind a shape that depends on values, as one
// operator. It stays ONNX, and is translated in each run, when its shapes are known (trace.go).
type Tail struct {
	// ONNX holds the bytes of a whole model. Its inputs and outputs are those of the node.
	ONNX *graph.Tensor
}

// parsedTails holds each tail's model for as long as its bytes live. It maps a weak.Pointer
// to the tensor to a function that parses it once.
var parsedTails sync.Map

func (t Tail) parsed() (*Model, error) {
	if t.ONNX == nil || t.ONNX.DType != formats.Uint8 {
		return nil, errors.New("it needs the bytes of an ONNX model, as uint8")
	}
	key := weak.Make(t.ONNX)
	parse, known := parsedTails.Load(key)
	if !known {
		data := t.ONNX.Data
		parse, known = parsedTails.LoadOrStore(key, sync.OnceValues(func() (*Model, error) {
			return Parse(bytes.NewReader(data), len(data), func(string) (stored.File, error) {
				return stored.File{}, errors.New("a tail cannot have external data")
			})
		}))
	}
	if !known {
		runtime.AddCleanup(t.ONNX, func(key weak.Pointer[graph.Tensor]) { parsedTails.Delete(key) }, key)
	}
	return parse.(func() (*Model, error))()
}

// Kind implements graph.Op.
func (Tail) Kind() string { return "Dynamic" }

// Infer implements graph.Op.
func (t Tail) Infer(in []graph.Type) ([]graph.Type, error) {
	m, err := t.parsed()
	if err != nil {
		return nil, err
	}
	if len(in) != len(m.inputs) {
		return nil, fmt.Errorf("it has %d inputs, want %d", len(in), len(m.inputs))
	}
	for i, want := range m.inputs {
		if !want.dataType.isPort() || in[i].Encoding != (graph.Encoding{DType: want.dataType.atPort()}) {
			return nil, fmt.Errorf("input %d is %v, want %v", i, in[i].Encoding, want.dataType)
		}
	}
	var out []graph.Type
	for _, info := range m.outputs {
		shape := slices.Clone(info.shape)
		for axis, extent := range shape {
			shape[axis] = max(extent, 0)
		}
		out = append(out, graph.Type{Encoding: graph.Encoding{DType: info.dataType.atPort()}, Shape: shape, Format: formats.NCHW, Dynamic: true})
	}
	return out, nil
}

// Layout implements graph.LayoutRule.
func (Tail) Layout(f formats.OprFormat, in, out []graph.Type) (inputs, outputs []formats.Format, ok bool) {
	plain := []formats.Format{formats.NCHW}
	return slices.Repeat(plain, len(in)), slices.Repeat(plain, len(out)), f == formats.Plain(formats.NCHW)
}

// EvalDynamic implements graph.DynamicEvaluator.
func (t Tail) EvalDynamic(in []*graph.Tensor) ([]*graph.Tensor, error) { return t.Run(nil, in) }

// Operators implements dynamic.Subgraph.
func (t Tail) Operators() (count int) {
	if m, err := t.parsed(); err == nil {
		walk(m.nodes, func(*node) { count++ })
	}
	return count
}

// Run implements dynamic.Subgraph. With no engine, the reference evaluator does the work.
func (t Tail) Run(e dynamic.Engine, in []*graph.Tensor) ([]*graph.Tensor, error) {
	m, err := t.parsed()
	if err != nil {
		return nil, err
	}
	return m.run(e, in)
}

// errNeedsValue abandons the translation of a node whose shapes depend on the inputs' values.
var errNeedsValue = errors.New("a shape depends on the inputs' values")

// postpone leaves n, and so all that reads it, to the tail.
func (b *builder) postpone(n *node) {
	b.tail = append(b.tail, n)
	for _, name := range n.outputs {
		b.postponed[name] = name != ""
	}
}

// addTail adds the node for the postponed ones, and makes its results the values of the outputs that it computes.
func (b *builder) addTail(outputs []string) {
	outputs = slices.DeleteFunc(slices.Clone(outputs), func(name string) bool { return !b.postponed[name] })
	if len(outputs) == 0 {
		return
	}
	b.stem = outputs[0]
	g := &body{name: "tail", initializers: map[string]*tensor{}}
	nodes := schedule(b.tail, outputs)
	var inputs []*value
	for _, name := range (&body{nodes: nodes}).free() {
		inputs = append(inputs, b.passToTail(name, g)...)
	}
	g.nodes = append(g.nodes, nodes...)
	for _, name := range outputs {
		info := b.model.declared[name]
		info.name = name
		g.outputs = append(g.outputs, info)
	}
	if slices.ContainsFunc(g.outputs, func(out valueInfo) bool { return out.dataType == 0 || out.shape == nil }) {
		b.declareByTrial(g, inputs)
	}
	n := b.applyAll(b.tailOf(g), inputs...)[0].Producer
	n.Name = outputs[0]
	for i, name := range outputs {
		n.Outputs[i].Name, b.values[name] = name, n.Outputs[i]
	}
}

func (b *builder) tailOf(g *body) Tail {
	encoded := b.encodeModel(g)
	bail.If(b.budget.Take(int64(len(encoded))))
	return Tail{graph.TensorOf(encoded, len(encoded))}
}

// passToTail makes a tensor an initializer of g if it is constant, and otherwise an input, which it returns.
// A sequence is passed item by item.
func (b *builder) passToTail(name string, g *body) (inputs []*value) {
	t := b.model.initializers[name]
	if t != nil && !b.fed[name] && !b.named[name] {
		g.initializers[name] = t
		return nil
	}
	s := b.sequences[b.lookup(name)]
	if s != nil {
		construct := &node{opType: "SequenceConstruct", outputs: []string{name}}
		for _, item := range s.items {
			passed := b.freshName()
			b.bind(passed, binding{item, b.types[name]})
			construct.inputs, inputs = append(construct.inputs, passed), append(inputs, b.passToTail(passed, g)...)
		}
		if len(s.items) == 0 {
			construct.opType, construct.attributes = "SequenceEmpty", []attribute{integerAttribute("dtype", int(b.typeOf(name)))}
		}
		g.nodes = append(g.nodes, construct)
		return inputs
	}
	v := b.bare(b.lookup(name))
	passed, storedAs := name, dataTypeOf(v.DType)
	d := b.typeOf(name)
	if d != storedAs {
		passed = b.freshName()
		cast := &node{opType: "Cast", inputs: []string{passed}, outputs: []string{name}}
		cast.attributes = []attribute{integerAttribute("to", int(d))}
		g.nodes = append(g.nodes, cast)
	}
	if b.isConstant(v) {
		g.initializers[passed] = &tensor{dataType: storedAs, shape: v.Shape, data: stored.LittleEndian(b.fold(v))}
		return nil
	}
	shape := append(formats.Shape{}, v.Shape...)
	for axis, e := range shape {
		if extent.IsOpen(e) {
			shape[axis] = ports.Open
		}
	}
	g.inputs = append(g.inputs, valueInfo{name: passed, dataType: storedAs, shape: shape})
	return []*value{v}
}

// declareByTrial finds the element types and ranks that the file does not give, by running g on zeros, or else on ones.
func (b *builder) declareByTrial(g *body, inputs []*value) {
	for _, v := range inputs {
		wantFixed(v.Shape...)
	}
	tail := b.tailOf(g)
	run := func(fill float64) ([]*graph.Tensor, error) {
		tensors := make([]*graph.Tensor, len(inputs))
		for i, v := range inputs {
			b.affordScratch(v.Shape)
			tensors[i] = graph.NewTensor(v.Type)
			tensors[i].SetFloat64s(slices.Repeat([]float64{fill}, v.Shape.Size()))
		}
		return tail.Run(trial{b.budget.Left()}, tensors)
	}
	results, err := run(0)
	if err != nil {
		results, err = run(1)
	}
	for i := range g.outputs {
		out := &g.outputs[i]
		switch {
		case err != nil && out.dataType == 0:
			bail.Errorf("the shape of %q depends on values, and the file does not declare its type: %w", out.name, err)
		case err != nil:
			continue
		case out.dataType == 0:
			out.dataType = dataTypeOf(results[i].DType)
		}
		if out.shape == nil {
			out.shape = slices.Repeat(formats.Shape{ports.Open}, len(results[i].Shape))
		}
	}
}

// trial is the engine of a run that is only after types. It leaves heavy work undone, and its results zero.
type trial struct{ maxMemory int64 }

func (trial) Node(n *graph.Node, in []*graph.Tensor) ([]*graph.Tensor, error) { return n.Eval(in) }

func (trial) Err() error { return nil }

func (t trial) MaxMemory() int64 { return t.maxMemory }

func (trial) Graph(_ uint64, build func() *graph.Graph, _ []*graph.Tensor) (out []*graph.Tensor, _ error) {
	for _, port := range build().Outputs {
		out = append(out, graph.NewTensor(port.Value.Type))
	}
	return out, nil
}
