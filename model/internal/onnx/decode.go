// Package onnx imports ONNX models.
//
// Parse reads the protobuf by field number. Graph then translates node by node, plainly, and
// leaves fusion to the optimizer. Whatever does not depend on the inputs' values is constant,
// and is folded when its value is first needed.
package onnx

import (
	"fmt"
	"slices"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/model/internal/bail"
	"github.com/layoutopt/layoutopt/model/internal/ports"
	"github.com/layoutopt/layoutopt/model/internal/stored"
)

const (
	// oldestOpset is the first version of the standard operators that is understood.
	oldestOpset = 6
	// These bound what takes two bytes in a file, but hundreds in memory.
	maxGraphFields = 20 * graph.MaxNodes
	maxAttributes  = 100
)

var errTooManyNodes = fmt.Errorf("the graph is over the limit of %d nodes", graph.MaxNodes)

// Model is a parsed file. Nothing changes it after Parse.
type Model struct {
	name            string
	opset           int
	inputs, outputs []valueInfo
	initializers    map[string]*tensor
	nodes           []*node
	producers       map[string]*node
	files           map[string]stored.File // of external data
}

type valueInfo struct {
	name     string
	dataType dataType
	shape    formats.Shape
}

type node struct {
	name string
	// op carries its domain, unless that is the standard one.
	op              string
	inputs, outputs []string
	attributes      []attribute
}

// attribute holds a single number as a list of one.
type attribute struct {
	name   string
	text   string
	ints   []int
	floats []float32
	// encodedInts keeps all 64 bits, for a Constant.
	encodedInts []byte
	tensor      *tensor
}

// Sniff reports whether a file that starts with head is to be read as ONNX. Writers put the
// version first, and failing that no text has control characters so early.
func Sniff(head []byte) bool {
	const irVersionTag, producerNameTag, graphTag = 0x08, 0x12, 0x3a
	return len(head) > 1 && (head[0] == irVersionTag || head[0] == producerNameTag ||
		head[0] == graphTag && slices.ContainsFunc(head, func(b byte) bool { return b > 0 && b < '\t' }))
}

// Parse reads a ModelProto. It takes data for its own: weights stay in it, shifted into alignment.
func Parse(data []byte, open stored.Opener) (_ *Model, err error) {
	defer bail.Catch(&err)
	m := &Model{initializers: map[string]*tensor{}, producers: map[string]*node{}, files: map[string]stored.File{}}
	for f := range fields(data) {
		switch f.number {
		case 7:
			m.decodeGraph(f, open)
		case 8:
			m.decodeOpset(f)
		}
	}
	switch {
	case len(m.outputs) == 0:
		bail.Errorf("this is not a whole ONNX model: it has no graph with outputs")
	case m.opset == 0:
		bail.Errorf("the ONNX file names no opset: it may be cut short")
	case m.opset < oldestOpset:
		bail.Errorf("opset %d is too old: convert the model to opset 7 or later", m.opset)
	}
	m.inputs = slices.DeleteFunc(m.inputs, func(in valueInfo) bool { return m.initializers[in.name] != nil })
	m.index()
	return m, nil
}

// Inputs returns the inputs that the caller must give.
func (m *Model) Inputs() []ports.Input {
	inputs := make([]ports.Input, len(m.inputs))
	for i, in := range m.inputs {
		inputs[i] = in.port()
	}
	return inputs
}

func (v valueInfo) port() ports.Input {
	return ports.Input{Name: v.name, DType: v.dataType.atPort(), Shape: v.shape}
}

// index finds the node that makes each tensor, and checks that nothing else does.
func (m *Model) index() {
	given := make(map[string]bool, len(m.inputs))
	for _, in := range m.inputs {
		if _, ok := elements[in.dataType]; !ok {
			bail.Errorf("input %q is not a tensor of a supported element type", in.name)
		}
		given[in.name] = true
	}
	for _, n := range m.nodes {
		for _, name := range n.outputs {
			if name == "" {
				continue
			}
			if given[name] || m.producers[name] != nil || m.initializers[name] != nil {
				bail.If(n.blame(fmt.Errorf("tensor %q is defined twice", name)))
			}
			m.producers[name] = n
		}
	}
}

// label returns n's name, or that of its output if it has none.
func (n *node) label() string {
	if n.name == "" && len(n.outputs) > 0 {
		return n.outputs[0]
	}
	return n.name
}

// blame names n in an error.
func (n *node) blame(err error) error {
	return &graph.NodeError{Node: n.label(), Kind: printable(n.op), Err: err}
}

// printable escapes what would break a message's one line.
func printable(s string) string {
	quoted := strconv.Quote(s)
	return quoted[1 : len(quoted)-1]
}

func isStandard(domain string) bool { return domain == "" || domain == "ai.onnx" }

func (m *Model) decodeOpset(message field) {
	domain, version := "", 0
	for f := range message.fields() {
		switch f.number {
		case 1:
			domain = f.string()
		case 2:
			version = f.int()
		}
	}
	if isStandard(domain) {
		m.opset = max(m.opset, version)
	}
}

func (m *Model) decodeGraph(message field, open stored.Opener) {
	for f := range message.fields() {
		if len(m.inputs)+len(m.outputs)+len(m.initializers) > maxGraphFields {
			bail.Errorf("the graph is over the limit of %d inputs, outputs and initializers", maxGraphFields)
		}
		switch f.number {
		case 1:
			if len(m.nodes) == graph.MaxNodes {
				bail.If(errTooManyNodes)
			}
			m.nodes = append(m.nodes, m.decodeNode(f, open))
		case 2:
			m.name = f.string()
		case 5:
			t := m.decodeTensor(f, open)
			m.initializers[t.name] = t // of two with one name, runtimes take the last
		case 11:
			m.inputs = append(m.inputs, decodeValueInfo(f))
		case 12:
			m.outputs = append(m.outputs, decodeValueInfo(f))
		case 15:
			bail.Errorf("sparse initializers are not supported")
		}
	}
}

func (m *Model) decodeNode(message field, open stored.Opener) *node {
	n, domain := &node{}, ""
	for f := range message.fields() {
		switch f.number {
		case 1:
			n.inputs = append(n.inputs, f.string())
		case 2:
			n.outputs = append(n.outputs, f.string())
		case 3:
			n.name = f.string()
		case 4:
			n.op = f.string()
		case 5:
			if n.attributes = append(n.attributes, m.decodeAttribute(f, open)); len(n.attributes) > maxAttributes {
				bail.Errorf("node %q is over the limit of %d attributes", n.label(), maxAttributes)
			}
		case 7:
			domain = f.string()
		}
	}
	if !isStandard(domain) {
		n.op = domain + "." + n.op
	}
	return n
}

func (m *Model) decodeAttribute(message field, open stored.Opener) attribute {
	const floatType, intType = 1, 2
	a, kind := attribute{}, 0
	for f := range message.fields() {
		switch f.number {
		case 1:
			a.name = f.string()
		case 2, 7:
			a.floats = f.appendFloats(a.floats)
		case 3, 8:
			a.ints, a.encodedInts = f.appendInts(a.ints), append(a.encodedInts, f.packed(protowire.VarintType)...)
		case 4:
			a.text = f.string()
		case 5:
			a.tensor = m.decodeTensor(f, open)
		case 20:
			kind = f.int()
		}
	}
	// Writers that follow proto3 leave a zero out.
	if kind == floatType && a.floats == nil {
		a.floats = []float32{0}
	}
	if kind == intType && a.ints == nil {
		a.ints, a.encodedInts = []int{0}, []byte{0}
	}
	return a
}

func decodeValueInfo(message field) (v valueInfo) {
	for f := range message.fields() {
		switch f.number {
		case 1:
			v.name = f.string()
		case 2:
			for kind := range f.fields() {
				if kind.number == 1 {
					v.dataType, v.shape = decodeTensorType(kind)
				}
			}
		}
	}
	return v
}

func decodeTensorType(message field) (d dataType, shape formats.Shape) {
	for f := range message.fields() {
		switch f.number {
		case 1:
			d = dataType(f.int())
		case 2:
			shape = formats.Shape{}
			for dimension := range f.fields() {
				shape = append(shape, decodeDimension(dimension))
			}
		}
	}
	return d, shape
}

// decodeDimension takes a name, nothing, -1 and 0 alike: exporters write each for an open dimension.
func decodeDimension(message field) int {
	for f := range message.fields() {
		if f.number == 1 && f.int() > 0 {
			return f.int()
		}
	}
	return ports.Open
}
