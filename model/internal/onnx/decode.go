// Package onnx imports ONNX models.
//
// Parse reads the file and inlines its functions. Graph then translates node by node, plainly, and
// leaves fusion to the optimizer. Whatever does not depend on the inputs' values is constant,
// and is folded when its value is first needed.
package onnx

import (
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/model/internal/onnxpb"
	"github.com/layoutopt/layoutopt/model/internal/ports"
	"github.com/layoutopt/layoutopt/model/internal/stored"
)

const (
	// oldestOpset is the first version of the standard operators that is understood.
	oldestOpset = 6
	// maxAttributes bounds those of a node, which are searched one by one.
	maxAttributes = 100
)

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
	plan       *Plan
	lastAgenda atomic.Pointer[agenda]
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
}

type node struct {
	name string
	// op is opType with its domain, unless that is the standard one, which is empty.
	op, domain, opType string
	overload           string
	inputs, outputs    []string
	attributes         []attribute
	// captured lists the tensors that its subgraphs read from outside, and capturedAs the names that the file
	// has for those. The initializers that were moved out of them come last, and have none.
	captured, capturedAs []string
}

// reads returns the names of all the tensors that n reads. An input that is left out is empty.
func (n *node) reads() []string { return append(slices.Clip(n.inputs), n.captured...) }

// attribute holds a single number as a list of one.
type attribute struct {
	name   string
	text   string
	texts  []string
	ints   []int
	floats []float32
	tensor *tensor
	graph  *body
	// source is the attribute as the file has it.
	source *onnxpb.AttributeProto
}

// Sniff reports whether a file that starts with head is to be read as ONNX. Writers put the
// version first, and failing that no text has control characters so early.
func Sniff(head []byte) bool {
	const irVersionTag, producerNameTag, graphTag = 0x08, 0x12, 0x3a
	return len(head) > 1 && (head[0] == irVersionTag || head[0] == producerNameTag ||
		head[0] == graphTag && slices.ContainsFunc(head, func(b byte) bool { return b > 0 && b < '\t' }))
}

// Parse reads a ModelProto of so many bytes.
func Parse(r io.Reader, size int, open stored.Opener) (_ *Model, err error) {
	defer bail.Catch(&err)
	file := &onnxpb.ModelProto{}
	bail.If(onnxpb.Read(r, size, file))
	m := &Model{opsets: map[string]int{}, producers: map[string]*node{}, files: map[string]stored.File{}}
	m.body = *m.decodeGraph(file.Graph, open)
	for _, opset := range file.OpsetImport {
		m.opsets[domainOf(opset.GetDomain())] = max(m.opsets[domainOf(opset.GetDomain())], clamped(opset.GetVersion()))
	}
	functions := map[functionKey]*function{}
	for _, f := range file.Functions {
		functions[functionKey{qualified(f.GetDomain(), f.GetName()), f.GetOverload()}] = m.decodeFunction(f, open)
	}
	if file.MetadataProps != nil {
		m.metadata = decodeEntries(file.MetadataProps)
	}
	m.opset = m.opsets[""]
	switch {
	case len(m.outputs) == 0:
		bail.Errorf("this is not a whole ONNX model: it has no graph with outputs")
	case m.opset == 0:
		bail.Errorf("the ONNX file names no opset: it may be cut short")
	}
	m.plan = m.findPlan()
	if m.plan != nil {
		return m, nil
	}
	m.taken = make(map[string]bool, len(m.nodes)+len(m.initializers))
	m.inputs = slices.DeleteFunc(m.inputs, func(in valueInfo) bool {
		m.taken[in.name] = true
		if m.initializers[in.name] != nil {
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
func (m *Model) Inputs() []ports.Input { return lists.Map(m.inputs, valueInfo.port) }

// OptionalInputs returns the inputs that have initializers.
func (m *Model) OptionalInputs() []ports.Input { return lists.Map(m.optionalInputs, valueInfo.port) }

// Outputs returns the outputs as the file declares them, each once.
func (m *Model) Outputs() []ports.Input {
	return lists.Map(m.outputNames(nil), func(name string) ports.Input { return m.declared[name].port() })
}

// Metadata returns a copy of the file's metadata_props.
func (m *Model) Metadata() map[string]string { return maps.Clone(m.metadata) }

func (v valueInfo) port() ports.Input {
	names := slices.Clone(v.symbols)
	for axis, name := range names {
		if slices.Contains([]string{"?", "-1", "None"}, name) { // which converters write for no name
			names[axis] = ""
		}
	}
	return ports.Input{Name: v.name, DType: v.dataType.atPort(), Shape: v.shape, Names: names}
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
				bail.If(n.named(fmt.Errorf("tensor %q is defined twice", name)))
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

// named puts the name of n ahead of an error.
func (n *node) named(err error) error {
	return &graph.NodeError{Node: n.label(), Kind: printable(n.op), Err: err}
}

// printable escapes what would break a message's one line.
func printable(s string) string {
	quoted := strconv.Quote(s)
	return quoted[1 : len(quoted)-1]
}

// domainOf returns the one name, "", of the standard domain, and any other as it is.
func domainOf(domain string) string {
	if domain == "ai.onnx" {
		return ""
	}
	return domain
}

func qualified(domain, opType string) string {
	if domainOf(domain) == "" {
		return opType
	}
	return domain + "." + opType
}

// clamped narrows an axis, an extent or an index. Anything larger means "to the end", or is refused.
func clamped(v int64) int { return int(min(max(v, -math.MaxInt32), math.MaxInt32)) }

func wantExtent(kind, name string, extent int64) {
	if extent > math.MaxInt32 {
		bail.Errorf("%s %q has an extent of %d, over the limit of %d", kind, name, extent, math.MaxInt32)
	}
}

func decodeEntries(entries []*onnxpb.StringStringEntryProto) map[string]string {
	values := map[string]string{}
	for _, entry := range entries {
		values[entry.GetKey()] = entry.GetValue()
	}
	return values
}

func (m *Model) decodeGraph(p *onnxpb.GraphProto, open stored.Opener) *body {
	g := &body{
		name: p.GetName(), inputs: lists.Map(p.GetInput(), decodeValueInfo), outputs: lists.Map(p.GetOutput(), decodeValueInfo),
		nodes: m.decodeNodes(p.GetNode(), open), initializers: map[string]*tensor{}, declared: map[string]valueInfo{},
	}
	for _, in := range p.GetInput() {
		for _, dimension := range in.Type.GetTensorType().GetShape().GetDim() {
			wantExtent("input", in.GetName(), dimension.GetDimValue())
		}
	}
	for _, t := range p.GetInitializer() {
		g.initializers[t.GetName()] = m.decodeTensor(t, open) // of two with one name, runtimes take the last
	}
	for _, t := range p.GetSparseInitializer() {
		g.initializers[t.Values.GetName()] = &tensor{sparse: true}
	}
	for _, info := range slices.Concat(p.GetValueInfo(), p.GetInput(), p.GetOutput()) {
		g.declared[info.GetName()] = decodeValueInfo(info)
	}
	return g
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

func (m *Model) decodeNodes(nodes []*onnxpb.NodeProto, open stored.Opener) []*node {
	return lists.Map(nodes, func(p *onnxpb.NodeProto) *node {
		n := &node{
			name: p.GetName(), op: qualified(p.GetDomain(), p.GetOpType()), domain: domainOf(p.GetDomain()), opType: p.GetOpType(),
			overload: p.GetOverload(), inputs: p.Input, outputs: p.Output,
		}
		if len(p.Attribute) > maxAttributes {
			bail.Errorf("node %q is over the limit of %d attributes", n.label(), maxAttributes)
		}
		for _, a := range p.Attribute {
			decoded := m.decodeAttribute(a, open)
			if decoded.graph != nil {
				n.captured = append(n.captured, decoded.graph.free()...)
			}
			n.attributes = append(n.attributes, decoded)
		}
		return n
	})
}

func (m *Model) decodeAttribute(p *onnxpb.AttributeProto, open stored.Opener) attribute {
	a := attribute{
		name: p.GetName(), text: string(p.S), texts: lists.Map(p.Strings, func(s []byte) string { return string(s) }),
		ints: lists.Map(integersOf(p), clamped), floats: p.Floats, source: p,
	}
	if p.Floats == nil && (p.F != nil || p.GetType() == onnxpb.AttributeProto_FLOAT) { // writers that follow proto3 leave a zero out
		a.floats = []float32{p.GetF()}
	}
	if p.T != nil {
		a.tensor = m.decodeTensor(p.T, open)
	}
	if p.G != nil {
		a.graph = m.decodeGraph(p.G, open)
	}
	return a
}

// integersOf returns an attribute's integers with all their 64 bits.
func integersOf(p *onnxpb.AttributeProto) []int64 {
	if p.Ints == nil && (p.I != nil || p.GetType() == onnxpb.AttributeProto_INT) {
		return []int64{p.GetI()}
	}
	return p.Ints
}

func decodeValueInfo(p *onnxpb.ValueInfoProto) valueInfo {
	t := p.Type.GetTensorType()
	v := valueInfo{name: p.GetName(), dataType: dataType(t.GetElemType())}
	if t.GetShape() != nil {
		v.shape = formats.Shape{}
	}
	// Exporters write a name, nothing, -1, 0 or the largest int64 for an open dimension.
	for _, dimension := range t.GetShape().GetDim() {
		extent := dimension.GetDimValue()
		if extent <= 0 || extent > math.MaxInt32 {
			extent = ports.Open
		}
		v.shape, v.symbols = append(v.shape, int(extent)), append(v.symbols, dimension.GetDimParam())
	}
	return v
}
