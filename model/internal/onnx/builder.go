package onnx

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/base/memo"
	"github.com/layoutopt/layoutopt/model/internal/onnxpb"
	"github.com/layoutopt/layoutopt/model/internal/stored"
	"github.com/layoutopt/layoutopt/opr"
)

// maxMade bounds the nodes that a translation makes, in the graph or to be folded.
const maxMade = 10 * graph.MaxNodes

type value = graph.Value

// builder makes one graph. A node whose inputs are all constant stays outside it, and is
// evaluated only if its value is needed: weights that stay quantized are never dequantized.
type builder struct {
	model  *Model
	graph  *graph.Graph
	budget *stored.Budget
	folded *memo.Memo
	// values holds what each ONNX tensor has become.
	values map[string]*value
	// constants has an entry for each constant value, nil until it is given memory.
	constants map[*value]*graph.Tensor
	// unfilled holds the constants that have memory, but not yet their elements. Held lists those that operators hold.
	unfilled map[*value]bool
	held     []*value
	// derived holds what has been made of large constants, so that the nodes which read one weight share its other forms too.
	derived map[derivation][]*value
	// placed holds the output of the Constant node that stands for a constant in the graph.
	placed     map[*value]*value
	everPlaced map[*value]bool
	// dequantized holds what the result of each DequantizeLinear was made from.
	dequantized map[*value]quantized
	// unread holds the inputs that can still be given an encoding.
	unread    map[*value]bool
	sequences map[*value]*sequence
	filesRead map[string]bool
	// symbols holds the extents of the inputs' named dimensions.
	symbols map[string]int
	// ofShapes holds the values that depend on open extents and on nothing else that a run gives, with those
	// extents. Sizes holds the elements of the small ones among them.
	ofShapes map[*value][]int
	sizes    map[*value][]size
	// quotients holds divisions that the node at hand needs to come out even.
	quotients []int
	// refuted holds conditions that must not be assumed.
	refuted []int

	// types holds the type in the file of each ONNX tensor that is computed in another.
	types map[string]dataType
	// asFloats holds the floats that integers were made from with no loss.
	asFloats map[*value]*value
	// negations holds the bools that others are the negation of.
	negations map[*value]*value
	// read holds the ONNX tensors that anything reads, and fed those that the caller gives.
	read, fed map[string]bool
	// castOnly holds the ONNX tensors that are read only by casts to float32.
	castOnly map[string]bool

	// tail lists the nodes whose shapes depend on values, and postponed holds their outputs.
	tail      []*node
	postponed map[string]bool
	// trace is nil unless the translation is of such nodes, during a run.
	trace *trace

	keepUnknown bool
	refused     RefusalError
	// lost holds the ONNX tensors that cannot be computed, and frontier lists what their nodes read.
	lost     map[string]bool
	frontier []string
	log      *slog.Logger
	noticed  map[string]bool

	// New values are called STEM/1, STEM/2 and so on, avoiding the names of the model.
	stem   string
	serial map[string]int
	// named holds the ONNX tensors that have given a node their name, which a loop's do only once.
	named map[string]bool
	// made lists every node that was made, in the graph or not.
	made []*graph.Node
	// translations holds each ONNX node's last, as those of an unrolled loop have several. It is nil during a run.
	translations map[*node]translation
}

func newBuilder(m *Model, budget *stored.Budget, a *agenda) *builder {
	return &builder{
		model: m, graph: &graph.Graph{Name: m.name, Metadata: m.Metadata()}, budget: budget,
		values: make(map[string]*value, len(a.read)), constants: make(map[*value]*graph.Tensor, len(a.read)),
		placed: map[*value]*value{}, everPlaced: map[*value]bool{}, derived: map[derivation][]*value{}, unfilled: map[*value]bool{},
		dequantized: map[*value]quantized{}, unread: map[*value]bool{}, filesRead: map[string]bool{}, symbols: map[string]int{},
		ofShapes: map[*value][]int{}, sizes: map[*value][]size{},
		types: map[string]dataType{}, asFloats: map[*value]*value{}, negations: map[*value]*value{},
		read: a.read, castOnly: a.castOnly, fed: map[string]bool{}, postponed: map[string]bool{},
		sequences: map[*value]*sequence{}, named: make(map[string]bool, len(a.nodes)),
		lost: map[string]bool{}, noticed: map[string]bool{}, serial: make(map[string]int, len(a.nodes)),
	}
}

func (b *builder) freshName() string {
	for {
		b.serial[b.stem]++
		name := b.stem + "/" + strconv.Itoa(b.serial[b.stem])
		if !b.model.taken[name] {
			return name
		}
	}
}

// lookup returns the value of an ONNX tensor.
func (b *builder) lookup(name string) *value {
	if b.values[name] != nil {
		return b.values[name]
	}
	n := b.model.producers[name]
	if n != nil {
		bail.Unsupportedf("it needs %q, an optional output of %s that is not supported", name, n.op)
	}
	t := b.model.initializers[name]
	if t == nil {
		bail.Errorf("nothing defines tensor %q", name)
	}
	loaded := b.load(t)
	v := &value{Name: name, Type: loaded.Type}
	b.values[name], b.constants[v], b.types[name] = v, loaded, t.dataType.ifSubstituted()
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

// A derivation is an operator, as text, and the constant that it is applied to.
type derivation struct {
	op    string
	input *value
}

func (b *builder) applyAll(op graph.Op, inputs ...*value) []*value {
	const leastBytes = 4 << 10
	if len(inputs) != 1 || !b.isConstant(inputs[0]) || inputs[0].Bytes() < leastBytes {
		return b.addNode(op, inputs)
	}
	key := derivation{fmt.Sprintf("%#v", op), inputs[0]}
	if b.derived[key] == nil {
		b.derived[key] = b.addNode(op, inputs)
	}
	return b.derived[key]
}

func (b *builder) addNode(op graph.Op, inputs []*value) []*value {
	n := add(new(graph.Graph), b.freshName(), op, inputs)
	for i, v := range n.Outputs {
		v.Name = n.Name
		if i > 0 {
			v.Name = b.freshName()
		}
	}
	b.made = append(b.made, n)
	if len(b.made) > maxMade || len(b.graph.Nodes) >= graph.MaxNodes {
		bail.If(onnxpb.ErrTooManyNodes)
	}
	if b.isFoldable(n) {
		for _, v := range n.Outputs {
			b.constants[v] = nil
		}
		return n.Outputs
	}
	b.noteOfShapes(n)
	followed := b.followMove(n)
	for i, v := range inputs {
		n.Inputs[i] = b.place(v)
		delete(b.unread, v)
	}
	b.append(n)
	if followed != nil {
		return followed
	}
	return n.Outputs
}

func (b *builder) noteOfShapes(n *graph.Node) {
	var extents []int
	for _, v := range n.Inputs {
		if !b.isConstant(v) && b.ofShapes[v] == nil {
			return
		}
		extents = append(extents, b.ofShapes[v]...)
	}
	extents = append(extents, graph.OpenExtents(n.Op)...)
	for _, v := range n.Outputs {
		b.ofShapes[v] = slices.Compact(slices.Sorted(slices.Values(extents)))
	}
}

func (b *builder) append(n *graph.Node) {
	b.graph.Nodes = append(b.graph.Nodes, n)
	if b.trace != nil {
		b.trace.origins[n] = b.trace.current
	}
}

// add leaves it to the caller to name the ONNX node at fault.
func add(g *graph.Graph, name string, op graph.Op, inputs []*value) *graph.Node {
	n, err := g.Add(name, op, inputs...)
	bail.If(errors.Unwrap(err))
	return n
}

// place returns v as a value of the graph.
func (b *builder) place(v *value) *value {
	if !b.isConstant(v) {
		return v
	}
	if b.placed[v] == nil {
		name := v.Name
		if b.everPlaced[v] { // in another body
			name = b.freshName()
		}
		b.everPlaced[v] = true
		n := add(new(graph.Graph), name, opr.Constant{Value: b.hold(v)}, nil)
		b.append(n)
		b.placed[v] = n.Outputs[0]
	}
	return b.placed[v]
}
