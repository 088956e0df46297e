// Package graph holds networks of typed operators, with or without a layout plan,
// and the reference evaluator that says what they compute.
package graph

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/panics"
)

// MaxNodes is the most nodes that a graph may have.
const MaxNodes = 200_000

// DefaultMaxMemory is the limit in bytes that a MaxMemory option of 0 stands for: 8 GiB, or what
// a 32-bit process can hope for.
const DefaultMaxMemory = min(8<<30, math.MaxInt/2)

// Device is where a node runs or a value lies.
type Device string

// The devices of the built-in targets.
const (
	CPU    Device = "cpu"
	CUDA   Device = "cuda"
	OpenCL Device = "opencl"
)

// Graph is a network. Until it is planned, every value is row-major and on the CPU.
type Graph struct {
	Name            string
	Inputs, Outputs []Port
	// Nodes lists each node after those that it reads from.
	Nodes []*Node
	// Target names what the graph was planned for. It is empty if there is no plan.
	Target string
	// ISA and GPU name the instruction set and the GPU that it was priced for, where the cost model has said.
	ISA, GPU string
	// Precision is the one of [formats.Precisions] that it was planned in.
	Precision formats.DType
	// Metadata holds the notes of the model's author, such as class names. Planning keeps them.
	Metadata map[string]string
	// Conditions holds open extents that the graph is right only if they are not negative. See [Graph.Bind].
	Conditions []int
	// Ranges, if not nil, bounds each open dimension of the inputs. They are in the order of their names.
	Ranges []Range
	// Classes holds other plans of the same graph, each for the narrower Ranges that it has. See [Graph.ClassFor].
	Classes []*Graph
	// Aliases holds the nodes of the ONNX file that the graph came from, by their names there. A node of the
	// graph takes precedence over an alias of its name. Clones share the map, and a planned graph has none.
	Aliases map[string]Alias
}

// Port is an input or an output of a graph.
type Port struct {
	Name string
	// Format is the layout asked for the caller's buffer: empty for the base format, or
	// formats.Any. Once the graph is planned, the value has the format that was chosen.
	Format formats.Format
	Value  *Value
	// Device is where the caller's buffer lies, if not on the CPU. Once the graph is planned, so does the value.
	Device Device
}

// Value is a tensor that flows between nodes. Its name is unique in its graph.
type Value struct {
	Name string
	Type
	// Producer is nil for an input of the graph.
	Producer *Node
	Device   Device
	// Fused says that the value is never written out whole: its one consumer, the next
	// node, takes it in strips of rows as they are made.
	Fused bool
}

// Node is one use of an operator. Its name is unique among its graph's nodes.
type Node struct {
	Name            string
	Op              Op
	Inputs, Outputs []*Value
	Plan            Plan
	// Origins names the other nodes of the model whose work it has taken on. The layout pass
	// records them as it simplifies and fuses, for pins and explanations. A planned graph has none.
	Origins []string
}

// Plan is what the optimizer chose for a node.
type Plan struct {
	Format formats.OprFormat
	Device Device
	// Kernel names the implementation and its knobs, as in depthwise/f32/avx2/c8w6.
	Kernel string
	// Cost is the predicted time in microseconds.
	Cost float64
	// WeightFormat is the order in which the kernel takes a convolution's weights, as in OIHW16i16o.
	// If it is empty, that is the order in which they are stored.
	WeightFormat formats.Format
}

// NodeError is a fault in one node.
type NodeError struct {
	Node, Kind string
	Err        error
}

// Error names the node, its operator and the cause.
func (e *NodeError) Error() string { return fmt.Sprintf("node %q (%s): %v", e.Node, e.Kind, e.Err) }

// Unwrap returns the cause.
func (e *NodeError) Unwrap() error { return e.Err }

// Errorf returns a *NodeError about n.
func (n *Node) Errorf(format string, args ...any) error {
	kind := "no operator"
	if n.Op != nil {
		kind = n.Op.Kind()
	}
	return &NodeError{Node: n.Name, Kind: kind, Err: fmt.Errorf(format, args...)}
}

// Types returns the type of each value.
func Types(values []*Value) []Type {
	types := make([]Type, len(values))
	for i, v := range values {
		types[i] = v.Type
	}
	return types
}

// AddInput declares an input. The type's format, if any, is that of the caller's buffer.
func (g *Graph) AddInput(name string, t Type) *Value {
	v := &Value{Name: name, Type: t.In(formats.NCHW), Device: CPU}
	g.Inputs = append(g.Inputs, Port{Name: name, Format: t.Format, Value: v})
	return v
}

// AddOutput declares v an output, under its own name and in the base format.
func (g *Graph) AddOutput(v *Value) {
	g.Outputs = append(g.Outputs, Port{Name: v.Name, Value: v})
}

// Add appends a node and infers its outputs. A single output takes the node's name,
// and several are called NAME.0, NAME.1 and so on.
func (g *Graph) Add(name string, op Op, inputs ...*Value) (_ *Node, err error) {
	defer panics.Catch(&err)
	n := &Node{Name: name, Op: op, Inputs: slices.Clone(inputs)}
	if len(g.Nodes) >= MaxNodes {
		return nil, n.Errorf("the graph is over the limit of %d nodes", MaxNodes)
	}
	types, err := n.infer()
	if err != nil {
		return nil, n.Errorf("%w", err)
	}
	for i, t := range types {
		v := &Value{Name: name, Type: t.In(formats.NCHW), Producer: n, Device: CPU}
		if len(types) > 1 {
			v.Name = fmt.Sprintf("%s.%d", name, i)
		}
		n.Outputs = append(n.Outputs, v)
	}
	g.Nodes = append(g.Nodes, n)
	return n, nil
}

func (n *Node) infer() ([]Type, error) {
	if n.Op == nil {
		return nil, errors.New("the operator is nil")
	}
	for i, v := range n.Inputs {
		if v == nil {
			return nil, fmt.Errorf("input %d is nil", i)
		}
		if err := v.Validate(); err != nil {
			return nil, fmt.Errorf("input %q: %w", v.Name, err)
		}
	}
	in, infer := widenedTypes(n.Inputs), Op.Infer
	if slices.ContainsFunc(in, isDynamic) {
		infer = inferDynamic
	}
	types, err := infer(n.Op, in)
	if err != nil {
		return nil, err
	}
	for _, t := range types {
		if err := t.Validate(); err != nil {
			return nil, fmt.Errorf("output: %w", err)
		}
		if t.DType == formats.BFloat16 {
			return nil, fmt.Errorf("output: %w", errBFloat16)
		}
	}
	return types, nil
}

// Clone returns a copy with nodes and values of its own. Operators are shared, but for their bodies.
// It leaves out Classes, which an edit of the copy would not reach.
func (g *Graph) Clone() *Graph {
	operands := 0
	for _, n := range g.Nodes {
		operands += len(n.Inputs) + len(n.Outputs)
	}
	// Every binding clones, so these come in a few blocks.
	nodes, values, lists := make([]Node, len(g.Nodes)), make([]Value, 0, len(g.Nodes)+len(g.Inputs)), make([]*Value, 0, operands)
	copies := make(map[*Value]*Value, cap(values))
	copyOf := func(v *Value) *Value {
		copied := copies[v]
		if copied == nil {
			if len(values) == cap(values) {
				values = make([]Value, 0, 16)
			}
			values = append(values, *v)
			copied = &values[len(values)-1]
			copies[v] = copied
		}
		return copied
	}
	copyAll := func(given []*Value) []*Value {
		if len(given) == 0 {
			return nil
		}
		for _, v := range given {
			lists = append(lists, copyOf(v))
		}
		return lists[len(lists)-len(given) : len(lists) : len(lists)]
	}
	clone := &Graph{Name: g.Name, Metadata: maps.Clone(g.Metadata), Aliases: g.Aliases, Inputs: slices.Clone(g.Inputs), Outputs: slices.Clone(g.Outputs)}
	clone.Conditions, clone.Ranges = slices.Clone(g.Conditions), slices.Clone(g.Ranges)
	clone.Target, clone.ISA, clone.GPU, clone.Precision = g.Target, g.ISA, g.GPU, g.Precision
	clone.Nodes = slices.Clone(g.Nodes)
	for i, n := range g.Nodes {
		nodes[i] = Node{Name: n.Name, Op: cloneBodies(n.Op), Plan: n.Plan, Origins: slices.Clip(n.Origins), Inputs: copyAll(n.Inputs), Outputs: copyAll(n.Outputs)}
		clone.Nodes[i] = &nodes[i]
		for _, v := range nodes[i].Outputs {
			v.Producer = &nodes[i]
		}
	}
	for _, ports := range [][]Port{clone.Inputs, clone.Outputs} {
		for i := range ports {
			ports[i].Value = copyOf(ports[i].Value)
		}
	}
	return clone
}

// Uses returns the nodes that read each value, in order and once for each read.
// Being an output of the graph counts as one more use, a nil.
func (g *Graph) Uses() map[*Value][]*Node {
	uses := make(map[*Value][]*Node, len(g.Nodes))
	for _, n := range g.Nodes {
		for _, v := range n.Inputs {
			uses[v] = append(uses[v], n)
		}
	}
	for _, port := range g.Outputs {
		uses[port.Value] = append(uses[port.Value], nil)
	}
	return uses
}

// Prune drops the nodes that no output depends on.
func (g *Graph) Prune() {
	needed := make(map[*Node]bool, len(g.Nodes))
	for _, port := range g.Outputs {
		needed[port.Value.Producer] = true
	}
	for _, n := range slices.Backward(g.Nodes) {
		if needed[n] {
			for _, v := range n.Inputs {
				needed[v.Producer] = true
			}
		}
	}
	g.Nodes = slices.DeleteFunc(g.Nodes, func(n *Node) bool { return !needed[n] })
}
