// Package onnx imports ONNX models.
//
// Parse reads the protobuf by field number. Graph then translates node by node, plainly, and
// leaves fusion to the optimizer. Whatever does not depend on the inputs' values is constant,
// and is folded when its value is first needed.
package onnx

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync/atomic"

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
	// maxNesting bounds subgraphs within subgraphs.
	maxNesting = 32
)

var errTooManyNodes = fmt.Errorf("the graph is over the limit of %d nodes", graph.MaxNodes)

// Model is a parsed file. Nothing changes it after Parse.
type Model struct {
	body
	// opset is the version of the standard operators, and opsets that of each domain.
	opset     int
	opsets    map[string]int
	metadata  map[string]string
	producers map[string]*node // outside subgraphs
	// taken holds the name of every tensor.
	taken map[string]bool
	// optionalInputs lists the inputs that have initializers.
	optionalInputs []valueInfo
	files          map[string]stored.File // of external data
	// plan is the one that the file was exported from, if any.
	plan *Plan
	// fieldCount and nodeCount count through all subgraphs.
	fieldCount, nodeCount int
	lastAgenda            atomic.Pointer[agenda]
}

// body is a GraphProto.
type body struct {
	name            string
	inputs, outputs []valueInfo
	initializers    map[string]*tensor
	nodes           []*node
	// declared holds the types that the file gives to tensors.
	declared map[string]valueInfo
}

type valueInfo struct {
	name     string
	dataType dataType
	shape    formats.Shape
	// symbols holds the name of each dimension that has one.
	symbols []string
	// zeros lists the dimensions that are given as 0.
	zeros []int
}

type node struct {
	name string
	// op is opType with its domain, unless that is the standard one, which is empty.
	op, domain, opType string
	overload           string
	inputs, outputs    []string
	attributes         []attribute
	// captured lists the tensors that its subgraphs read from outside, and capturedAs the names that they use.
	captured, capturedAs []string
}

// reads returns the names of all the tensors that n reads. An input that is left out is empty.
func (n *node) reads() []string { return append(slices.Clip(n.inputs), n.captured...) }

// attribute holds a single number as a list of one.
type attribute struct {
	name   string
	kind   int // AttributeProto.AttributeType
	text   string
	texts  []string
	ints   []int
	floats []float32
	// encodedInts keeps all 64 bits, for a Constant.
	encodedInts []byte
	tensor      *tensor
	graph       *body
	// reference names the attribute of a function's call that this one stands for.
	reference string
	// encoded is the whole message. That of a Constant's tensor is not kept.
	encoded string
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
	m := &Model{opsets: map[string]int{}, producers: map[string]*node{}, files: map[string]stored.File{}}
	functions := map[functionKey]*function{}
	for f := range fields(data) {
		switch f.number {
		case 7:
			m.decodeGraph(&m.body, f, open, 0)
		case 8:
			domain, version := decodeOpset(f)
			if m.opsets[domain] = version; domain == "" {
				m.opset = max(m.opset, version)
			}
		case 25:
			key, fn := m.decodeFunction(f, open)
			functions[key] = fn
		case 14:
			if m.metadata == nil {
				m.metadata = map[string]string{}
			}
			key, value := decodeEntry(f)
			m.metadata[key] = value
		}
	}
	m.opset = cmp.Or(m.opset, m.opsets[""]) // a graph of calls may leave it to its functions
	switch m.opsets[""] = m.opset; {
	case len(m.outputs) == 0:
		bail.Errorf("this is not a whole ONNX model: it has no graph with outputs")
	case m.opset == 0:
		bail.Errorf("the ONNX file names no opset: it may be cut short")
	case m.opset < oldestOpset:
		bail.Errorf("opset %d is too old: convert the model to opset 7 or later", m.opset)
	}
	m.plan = m.findPlan()
	if m.plan != nil {
		return m, nil
	}
	m.taken = make(map[string]bool, len(m.nodes)+len(m.initializers))
	m.inputs = slices.DeleteFunc(m.inputs, func(in valueInfo) bool {
		if m.taken[in.name] = true; m.initializers[in.name] != nil {
			m.optionalInputs = append(m.optionalInputs, in)
		}
		return m.initializers[in.name] != nil
	})
	for name := range m.initializers {
		m.taken[name] = true
	}
	for _, n := range m.nodes {
		for _, name := range n.outputs {
			m.taken[name] = true
		}
	}
	m.nodes = (&inliner{Model: m, functions: functions}).inline(m.nodes, &scope{})
	m.index()
	return m, nil
}

// Inputs returns the inputs that the caller must give.
func (m *Model) Inputs() []ports.Input { return asPorts(m.inputs) }

// OptionalInputs returns the inputs that have initializers.
func (m *Model) OptionalInputs() []ports.Input { return asPorts(m.optionalInputs) }

func asPorts(infos []valueInfo) []ports.Input {
	inputs := make([]ports.Input, len(infos))
	for i, in := range infos {
		inputs[i] = in.port()
	}
	return inputs
}

// Outputs returns the outputs as the file declares them, each once.
func (m *Model) Outputs() []ports.Input {
	var outputs []ports.Input
	for _, name := range m.outputNames(nil) {
		outputs = append(outputs, m.declared[name].port())
	}
	return outputs
}

// Metadata returns a copy of the file's metadata_props.
func (m *Model) Metadata() map[string]string { return maps.Clone(m.metadata) }

func (v valueInfo) port() ports.Input {
	return ports.Input{Name: v.name, DType: v.dataType.atPort(), Shape: v.shape, Zeros: v.zeros}
}

// index finds the node that makes each tensor, and checks that nothing else does.
func (m *Model) index() {
	given := make(map[string]bool, len(m.inputs))
	for _, in := range m.inputs {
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

// qualify sets op, given the domain and the type.
func (n *node) qualify() {
	if n.op = n.domain + "." + n.opType; isStandard(n.domain) {
		n.op, n.domain = n.opType, ""
	}
}

func decodeOpset(message field) (domain string, version int) {
	for f := range message.fields() {
		switch f.number {
		case 1:
			domain = f.string()
		case 2:
			version = f.int()
		}
	}
	if isStandard(domain) {
		domain = ""
	}
	return domain, version
}

// decodeEntry reads a StringStringEntryProto.
func decodeEntry(message field) (key, value string) {
	for f := range message.fields() {
		switch f.number {
		case 1:
			key = f.string()
		case 2:
			value = f.string()
		}
	}
	return key, value
}

func (m *Model) decodeGraph(g *body, message field, open stored.Opener, depth int) {
	if depth > maxNesting {
		bail.Errorf("subgraphs are nested over the limit of %d deep", maxNesting)
	}
	if g.initializers == nil {
		g.initializers, g.declared = map[string]*tensor{}, map[string]valueInfo{}
	}
	for f := range message.fields() {
		if m.fieldCount++; m.fieldCount > maxGraphFields {
			bail.Errorf("the graph is over the limit of %d inputs, outputs and initializers", maxGraphFields)
		}
		switch f.number {
		case 1:
			g.nodes = append(g.nodes, m.decodeNode(f, open, depth))
		case 2:
			g.name = f.string()
		case 5:
			t := m.decodeTensor(f, open)
			g.initializers[t.name] = t // of two with one name, runtimes take the last
		case 11:
			g.inputs = append(g.inputs, decodeValueInfo(f))
		case 12:
			g.outputs = append(g.outputs, decodeValueInfo(f))
		case 13:
			info := decodeValueInfo(f)
			g.declared[info.name] = info
		case 15:
			for values := range f.fields() {
				if values.number == 1 {
					g.initializers[m.decodeTensor(values, open).name] = &tensor{sparse: true}
				}
			}
		}
	}
	for _, info := range slices.Concat(g.inputs, g.outputs) {
		g.declared[info.name] = info
	}
}

// free returns the tensors that g reads but does not define.
func (g *body) free() []string {
	known := map[string]bool{"": true}
	for _, in := range g.inputs {
		known[in.name] = true
	}
	var read, free []string
	for _, n := range g.nodes {
		read = append(read, n.reads()...)
		for _, name := range n.outputs {
			known[name] = true
		}
	}
	for _, out := range g.outputs {
		read = append(read, out.name)
	}
	for _, name := range read {
		if !known[name] && g.initializers[name] == nil {
			known[name], free = true, append(free, name)
		}
	}
	return free
}

func (m *Model) decodeNode(message field, open stored.Opener, depth int) *node {
	if m.nodeCount++; m.nodeCount > graph.MaxNodes {
		bail.If(errTooManyNodes)
	}
	n := &node{}
	var attributes []field
	for f := range message.fields() {
		switch f.number {
		case 1:
			n.inputs = append(n.inputs, f.string())
		case 2:
			n.outputs = append(n.outputs, f.string())
		case 3:
			n.name = f.string()
		case 4:
			n.opType = f.string()
		case 5:
			if attributes = append(attributes, f); len(attributes) > maxAttributes {
				bail.Errorf("node %q is over the limit of %d attributes", n.label(), maxAttributes)
			}
		case 7:
			n.domain = f.string()
		case 8:
			n.overload = f.string()
		}
	}
	n.qualify()
	for _, f := range attributes {
		a := m.decodeAttribute(f, open, depth, n.op != "Constant")
		if a.graph != nil {
			n.captured = append(n.captured, a.graph.free()...)
		}
		n.attributes = append(n.attributes, a)
	}
	return n
}

func (m *Model) decodeAttribute(message field, open stored.Opener, depth int, keepTensor bool) attribute {
	const floatType, intType = 1, 2
	a, keep := attribute{}, true
	for f := range message.fields() {
		keep = keep && (keepTensor || f.number != 5)
	}
	if keep {
		a.encoded = message.string() // before decoding shifts a tensor's bytes
	}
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
		case 6:
			a.graph = &body{}
			m.decodeGraph(a.graph, f, open, depth+1)
		case 9:
			a.texts = append(a.texts, f.string())
		case 20:
			a.kind = f.int()
		case 21:
			a.reference = f.string()
		}
	}
	// Writers that follow proto3 leave a zero out.
	if a.kind == floatType && a.floats == nil {
		a.floats = []float32{0}
	}
	if a.kind == intType && a.ints == nil {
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
					v.decodeTensorType(kind)
				}
			}
		}
	}
	return v
}

func (v *valueInfo) decodeTensorType(message field) {
	for f := range message.fields() {
		switch f.number {
		case 1:
			v.dataType = dataType(f.int())
		case 2:
			v.shape, v.symbols, v.zeros = formats.Shape{}, nil, nil
			for dimension := range f.fields() {
				extent, symbol := decodeDimension(dimension)
				if extent == 0 { // exporters write that for an open dimension too
					extent, v.zeros = ports.Open, append(v.zeros, len(v.shape))
				}
				v.shape, v.symbols = append(v.shape, extent), append(v.symbols, symbol)
			}
		}
	}
}

// decodeDimension takes a name, nothing and -1 alike: exporters write each for an open dimension.
func decodeDimension(message field) (extent int, symbol string) {
	for f := range message.fields() {
		switch {
		case f.number == 1 && f.int() >= 0:
			return f.int(), ""
		case f.number == 2:
			symbol = f.string()
		}
	}
	return ports.Open, symbol
}
