package onnx

import (
	"errors"
	"slices"
	"strconv"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/model/internal/bail"
	"github.com/layoutopt/layoutopt/model/internal/stored"
	"github.com/layoutopt/layoutopt/opr"
)

const (
	// foldScratch is the bytes for each element that the reference evaluator may take while it works.
	foldScratch = 32
	// maxFoldWork is the most arithmetic that is done while importing. The rest is left to kernels.
	maxFoldWork = 1 << 32
)

type value = graph.Value

// builder makes one graph. A node whose inputs are all constant stays outside it, and is
// evaluated only if its value is needed: weights that stay quantized are never dequantized.
type builder struct {
	model  *Model
	graph  *graph.Graph
	budget *stored.Budget
	// values holds what each ONNX tensor has become.
	values map[string]*value
	// constants has an entry for each constant value, nil until it is folded.
	constants map[*value]*graph.Tensor
	// placed holds the output of the Constant node that stands for a constant in the graph.
	placed map[*value]*value
	// dequantized holds what the result of each DequantizeLinear was made from.
	dequantized map[*value]quantized
	// unread holds the inputs that can still be given an encoding.
	unread    map[*value]bool
	filesRead map[string]bool

	// New values are called STEM/1, STEM/2 and so on, avoiding names and those of the model.
	stem   string
	serial map[string]int
	names  map[string]bool
	// made lists the nodes made for the ONNX node in hand.
	made []*graph.Node
}

func newBuilder(m *Model, budget *stored.Budget) *builder {
	b := &builder{
		model: m, graph: &graph.Graph{Name: m.name}, budget: budget,
		values: map[string]*value{}, constants: map[*value]*graph.Tensor{}, placed: map[*value]*value{},
		dequantized: map[*value]quantized{}, unread: map[*value]bool{}, filesRead: map[string]bool{},
		serial: map[string]int{}, names: map[string]bool{},
	}
	for _, in := range m.inputs {
		b.names[in.name] = true
	}
	return b
}

func (b *builder) freshName() string {
	for {
		b.serial[b.stem]++
		name := b.stem + "/" + strconv.Itoa(b.serial[b.stem])
		if !b.names[name] && b.model.producers[name] == nil && b.model.initializers[name] == nil {
			return name
		}
	}
}

// lookup returns the value of an ONNX tensor.
func (b *builder) lookup(name string) *value {
	if v := b.values[name]; v != nil {
		return v
	}
	if n := b.model.producers[name]; n != nil {
		bail.Errorf("it needs %q, an optional output of %s that is not supported", name, n.op)
	}
	t := b.model.initializers[name]
	if t == nil {
		bail.Errorf("nothing defines tensor %q", name)
	}
	loaded := b.load(t)
	v := &value{Name: name, Type: loaded.Type}
	b.values[name], b.constants[v] = v, loaded
	return v
}

// literal returns a constant value.
func (b *builder) literal(t *graph.Tensor) *value { return b.apply(opr.Constant{Value: t}) }

// scalar returns a constant of rank 0.
func (b *builder) scalar(d formats.DType, v float64) *value {
	t := graph.NewTensor(graph.Type{Encoding: graph.Encoding{DType: d}})
	t.SetFloat64s([]float64{v})
	return b.literal(t)
}

func (b *builder) isConstant(v *value) bool {
	_, ok := b.constants[v]
	return ok
}

// apply returns the output of op on those inputs.
func (b *builder) apply(op graph.Op, inputs ...*value) *value { return b.applyAll(op, inputs...)[0] }

func (b *builder) applyAll(op graph.Op, inputs ...*value) []*value {
	n := add(new(graph.Graph), b.freshName(), op, inputs)
	for i, v := range n.Outputs {
		if v.Name = n.Name; i > 0 {
			v.Name = b.freshName()
		}
	}
	b.made = append(b.made, n)
	if b.isFoldable(n) {
		for _, v := range n.Outputs {
			b.constants[v] = nil
		}
		return n.Outputs
	}
	for i, v := range inputs {
		n.Inputs[i] = b.place(v)
		delete(b.unread, v)
	}
	if len(b.graph.Nodes) >= graph.MaxNodes {
		bail.Errorf("the graph is over the limit of %d nodes", graph.MaxNodes)
	}
	b.graph.Nodes = append(b.graph.Nodes, n)
	return n.Outputs
}

// add leaves it to the caller to name the ONNX node at fault.
func add(g *graph.Graph, name string, op graph.Op, inputs []*value) *graph.Node {
	n, err := g.Add(name, op, inputs...)
	bail.If(cause(err))
	return n
}

func cause(err error) error {
	if fault, ok := errors.AsType[*graph.NodeError](err); ok {
		return fault.Err
	}
	return err
}

func (b *builder) isFoldable(n *graph.Node) bool {
	if slices.ContainsFunc(n.Inputs, func(v *value) bool { return !b.isConstant(v) }) {
		return false
	}
	counter, ok := n.Op.(graph.WorkCounter)
	return !ok || counter.Work(graph.Types(n.Inputs), graph.Types(n.Outputs)) <= maxFoldWork
}

// place returns v as a value of the graph.
func (b *builder) place(v *value) *value {
	if !b.isConstant(v) {
		return v
	}
	if b.placed[v] == nil {
		b.placed[v] = add(b.graph, v.Name, opr.Constant{Value: b.fold(v)}, nil).Outputs[0]
	}
	return b.placed[v]
}

// fold returns the elements of a value that must be constant.
func (b *builder) fold(v *value) *graph.Tensor {
	t, ok := b.constants[v]
	if !ok {
		bail.Errorf("%q must be a constant, but depends on the model's inputs", v.Name)
	}
	if t != nil {
		return t
	}
	switch op := v.Producer.Op.(type) {
	case opr.Constant:
		b.constants[v] = op.Value
	case opr.Reshape, opr.Reinterpret:
		b.constants[v] = &graph.Tensor{Type: v.Type, Data: b.fold(v.Producer.Inputs[0]).Data}
	default:
		b.evaluate(v.Producer)
	}
	return b.constants[v]
}

// evaluate counts n's results before it folds its inputs, so that a chain that is too large takes no memory.
func (b *builder) evaluate(n *graph.Node) {
	largest := 0
	for _, v := range slices.Concat(n.Inputs, n.Outputs) {
		largest = max(largest, v.Shape.Size())
	}
	for _, v := range n.Outputs {
		bail.If(b.budget.Take(int64(v.Bytes())))
	}
	_, moves := n.Op.(opr.Mover)
	if _, transposes := n.Op.(opr.Transpose); !moves && !transposes {
		bail.If(b.budget.Afford(foldScratch * int64(largest)))
	}
	in := make([]*graph.Tensor, len(n.Inputs))
	for i, v := range n.Inputs {
		in[i] = b.fold(v)
	}
	out, err := n.Eval(in)
	bail.If(cause(err))
	for i, v := range n.Outputs {
		b.constants[v] = out[i]
	}
}

// ints returns the elements of a constant that holds axes, extents or indices.
func (b *builder) ints(v *value) []int {
	bail.If(b.budget.Afford(foldScratch * int64(v.Shape.Size())))
	ints := make([]int, v.Shape.Size())
	for i, x := range b.fold(v).Float64s() {
		ints[i] = truncated(x)
	}
	return ints
}

func (b *builder) floats(v *value) []float32 {
	return graph.Elements[float32](b.fold(b.cast(v, formats.Float32)))
}

// number returns the one element of a constant.
func (b *builder) number(v *value) float64 {
	if v.Shape.Size() != 1 {
		bail.Errorf("%q is %v, want one number", v.Name, v.Shape)
	}
	return b.fold(v).Float64s()[0]
}
