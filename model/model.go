// Package model reads and writes files: models in ONNX and in our own YAML with safetensors
// weights, and images. Package npy has NumPy's arrays.
//
// Files are untrusted. Whatever is wrong with one comes back as an error of one line that names
// the file, the line or node, and the cause.
package model

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/download"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/memo"
	"github.com/layoutopt/layoutopt/internal/base/notice"
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/internal/extent"
	"github.com/layoutopt/layoutopt/model/internal/onnx"
	"github.com/layoutopt/layoutopt/model/internal/ports"
	"github.com/layoutopt/layoutopt/model/internal/schema"
	"github.com/layoutopt/layoutopt/model/internal/stored"
)

// Model is a parsed model file, whose inputs may still have open dimensions.
// [Open], [OpenFS] and [Parse] make one. It is safe to use from many goroutines.
type Model struct {
	source source
	// files starts with the model's own, unless it came from memory.
	files []string
}

// source is a model in one of the file formats.
type source interface {
	Inputs() []ports.Input
	Outputs() []ports.Input
	Metadata() map[string]string
	Contents() ports.Contents
	Graph(ports.Request) (*graph.Graph, error)
}

// Input is an input as the model declares it.
type Input struct {
	Name  string
	DType formats.DType
	// Shape has -1 for an open dimension. It is nil if even the rank is open, and empty for a scalar.
	Shape formats.Shape
	// Dimensions holds the name that the model gives to each, or "". It is nil if the model names none.
	Dimensions []string
}

// Output is an output as the model declares it.
type Output struct {
	Name  string
	DType formats.DType
	// Shape has -1 for an open dimension. It is nil if even the rank is open, and empty for a scalar.
	// A YAML model whose inputs are open in more than their batch has neither shapes nor
	// element types for its outputs until it is made a graph.
	Shape formats.Shape
}

// FoldCache holds weights that were computed from those in a file, such as float32 ones from float16.
// The zero value is ready, and is safe for concurrent use. It keeps them until it is dropped.
// Graphs that are made with one share those weights, as they share the file's, and must not change them.
type FoldCache = memo.Memo

// Options say which graph to make of a model.
type Options struct {
	// Shapes fixes the open dimensions of inputs, by name. The others must stay as they are.
	// An open first dimension is 1 unless it is given here. Giving the shape of one of the
	// [Model.OptionalInputs] makes it an input of the graph.
	//
	// The name of a dimension, with one extent, fixes it in every input that has it. So does the
	// shape of one of those. The name "" stands for a model's only input.
	Shapes map[string]formats.Shape
	// Ranges keeps dimensions open, by the same names. Where Shapes fixes one too, that must be within its range.
	// A saved plan has ranges of its own. The graph's Ranges are narrower if the model needs that, as Logger is told.
	Ranges map[string]formats.ShapeRange
	// Constants fixes the values of inputs, by name. The graph then lacks those inputs, and what depends
	// only on them is folded. It shares the tensors, which must not be changed.
	Constants map[string]*graph.Tensor
	// Outputs names tensors to cut the model at, in place of its own outputs. Inputs that are then
	// unread are dropped, and so is a saved plan unless all were outputs already.
	Outputs []string
	// MaxMemory limits the bytes of weights, folded constants and the values that are alive
	// together in a run. A model that needs more is refused before it is taken. 0 means 8 GiB.
	MaxMemory int64
	// KeepUnknown imports an ONNX operator that is not supported as an opr.Opaque, with the
	// shapes that the file declares. The graph can be planned and saved, but not run.
	KeepUnknown bool
	// Refuted lists [graph.Graph.Conditions] of an earlier graph with the same open Shapes. Where the model
	// compares sizes, the new graph is made for those that fail these conditions.
	Refuted []int
	// Folded, if not nil, spares folding the same weights again for each graph of a model.
	Folded *FoldCache
	// Logger is warned of whatever in the file is ignored or approximated. The default is slog.Default.
	Logger *slog.Logger
}

// Open reads an ONNX or a YAML model, whichever the contents are. The files that hold
// its weights must lie within its folder.
func Open(path string) (_ *Model, err error) {
	defer panics.Catch(&err)
	return open(hostFolder{path}, path)
}

// OpenFS is Open within a file system, such as an embed.FS.
func OpenFS(fsys fs.FS, name string) (_ *Model, err error) {
	defer panics.Catch(&err)
	if fsys == nil {
		return nil, errors.New("the file system is nil")
	}
	return open(fsFolder{fsys, name}, name)
}

// Parse reads a model that names no other file. It does not keep data.
func Parse(data []byte) (_ *Model, err error) {
	defer panics.Catch(&err)
	source, err := parse(bytes.NewReader(data), int64(len(data)), func(name string) (stored.File, error) {
		return stored.File{}, fmt.Errorf("a model parsed from memory has no folder to find %q in", name)
	})
	if err != nil {
		return nil, inFile("", err)
	}
	return &Model{source: source}, nil
}

func open(in folder, name string) (*Model, error) {
	m := &Model{files: []string{name}}
	var err error
	m.source, err = readModel(in, name, func(sibling string) (stored.File, error) {
		path, file, err := openWeights(in, sibling)
		m.files = append(m.files, path)
		return file, err
	})
	if err != nil {
		return nil, inFile(name, err)
	}
	return m, nil
}

// parse refuses a file that is too large for its format before reading it. A size of 0 is unknown, as a pipe's is.
func parse(r io.Reader, size int64, open stored.Opener) (source, error) {
	buffered := bufio.NewReader(r)
	head, err := buffered.Peek(headLength)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if err := download.Check(head); err != nil {
		return nil, err
	}
	isONNX, limit, tooLarge := onnx.Sniff(head[:min(len(head), sniffLength)]), int64(schema.MaxBytes), schema.ErrTooLarge
	if isONNX {
		limit, tooLarge = maxONNX, errors.New("the file is too large for ONNX: keep the weights in an external file")
	}
	if size > limit {
		return nil, tooLarge
	}
	if size == 0 || !isONNX {
		data, err := io.ReadAll(io.LimitReader(buffered, limit+1))
		switch {
		case err != nil:
			return nil, err
		case isONNX || int64(len(data)) > limit:
			return parse(bytes.NewReader(data), int64(len(data)), open)
		}
		return schema.Parse(data, open)
	}
	file, err := onnx.Parse(buffered, int(size), open)
	if err != nil || file.Plan() == nil {
		return file, err
	}
	document, err := schema.Parse(file.Plan().Text, func(string) (stored.File, error) { return file.Plan().Weights, nil })
	if err != nil {
		return nil, fmt.Errorf("the exported plan: %w", err)
	}
	return exportedPlan{document}, nil
}

// exportedPlan is the plan that an ONNX file was exported from.
type exportedPlan struct{ *schema.Document }

// IsExportedPlan reports whether the model is an ONNX file that [SaveONNX] made of a plan, which its graphs then have.
func (m *Model) IsExportedPlan() bool {
	_, is := m.source.(exportedPlan)
	return is
}

// Inputs returns the inputs that a run must be given.
func (m *Model) Inputs() []Input {
	if m.source == nil {
		return nil
	}
	return asInputs(m.source.Inputs())
}

// OptionalInputs returns the inputs of an ONNX model that have a default value. A graph holds
// that as a constant, unless [Options.Shapes] names the input.
func (m *Model) OptionalInputs() []Input {
	if file, ok := m.source.(*onnx.Model); ok {
		return asInputs(file.OptionalInputs())
	}
	return nil
}

func asInputs(declared []ports.Input) (inputs []Input) {
	for _, in := range declared {
		input := Input{Name: in.Name, DType: in.DType, Shape: slices.Clone(in.Shape)}
		if slices.ContainsFunc(in.Names, func(name string) bool { return name != "" }) {
			input.Dimensions = in.Names
		}
		inputs = append(inputs, input)
	}
	return inputs
}

// Outputs returns the model's own outputs, in the order that a run gives them.
func (m *Model) Outputs() []Output {
	if m.source == nil {
		return nil
	}
	var outputs []Output
	for _, out := range m.source.Outputs() {
		outputs = append(outputs, Output{out.Name, out.DType, slices.Clone(out.Shape)})
	}
	return outputs
}

// Node is a node as the file has it. An ONNX node with no name has that of its first output.
type Node struct{ Name, Kind string }

// Nodes lists the file's nodes, those in subgraphs too. Pins and explanations take their names.
func (m *Model) Nodes() []Node {
	if m.source == nil {
		return nil
	}
	return lists.Map(m.source.Contents().Nodes, func(n ports.Node) Node { return Node(n) })
}

// Metadata returns the notes of the model's author by key: ONNX's metadata_props, where exporters
// put class names. Its graphs have them too.
func (m *Model) Metadata() map[string]string {
	if m.source == nil {
		return nil
	}
	return m.source.Metadata()
}

// HasRandomWeights reports whether the model names no weights, so that its graphs get seeded random
// ones, or is an export of such a model. They are enough to plan and to time, but mean nothing.
func (m *Model) HasRandomWeights() bool { return schema.IsMarkedRandom(m.Metadata()) }

// Files returns the paths that the model was read from: its own, then those of its weights.
func (m *Model) Files() []string { return slices.Clone(m.files) }

// Graph returns a new graph of the model, which has passed Verify. That of a saved plan is planned.
// Graphs share their weights with the model, so those must not be changed.
func (m *Model) Graph(o Options) (_ *graph.Graph, err error) {
	defer panics.Catch(&err)
	g, err := m.build(o)
	if len(m.files) == 0 {
		return g, inFile("", err)
	}
	return g, inFile(m.files[0], err)
}

func (m *Model) build(o Options) (*graph.Graph, error) {
	if m.source == nil {
		return nil, errNoSource
	}
	if o.MaxMemory < 0 {
		return nil, errors.New("the memory limit is negative")
	}
	r := ports.Request{Outputs: o.Outputs, Budget: stored.NewBudget(o.MaxMemory), KeepUnknown: o.KeepUnknown, Logger: cmp.Or(o.Logger, notice.Logger(nil)), Folded: o.Folded}
	r.Refuted = o.Refuted
	required, optional := m.inputsBut(o.Constants)
	inputs := slices.Concat(m.source.Inputs(), optional)
	var err error
	if r.Constants, err = ports.CheckConstants(o.Constants, inputs); err != nil {
		return nil, err
	}
	if r.Shapes, r.Extents, err = ports.SortShapes(o.Shapes, required, optional); err != nil {
		return nil, err
	}
	limits, err := ports.NewLimits(required, optional, o.Ranges)
	if err == nil {
		err = limits.Apply(&r, inputs)
	}
	if err != nil {
		return nil, err
	}
	g, err := m.covering(r)
	if refusal, ok := errors.AsType[*onnx.RefusalError](err); ok {
		return nil, unsupportedError(refusal)
	}
	return g, err
}

// covering returns the graph for r's ranges. Where the model compares sizes, the import assumes large
// ones, and is tried again for the other side if the ranges lie there.
func (m *Model) covering(r ports.Request) (_ *graph.Graph, first error) {
	const mostRefuted = 6
	for budget := *r.Budget; ; *r.Budget = budget {
		g, err := m.source.Graph(r)
		if err == nil {
			err = r.Cover(g)
		}
		if err == nil {
			return g, nil
		}
		first = cmp.Or(first, err)
		failed, ok := errors.AsType[extent.ConditionError](err)
		if !ok || len(r.Ranges) == 0 || len(r.Refuted) >= mostRefuted || slices.Contains(r.Refuted, int(failed)) {
			return nil, first
		}
		r.Refuted = append(slices.Clone(r.Refuted), int(failed))
	}
}

// inputsBut returns the required inputs that are not made constants, and the optional ones.
func (m *Model) inputsBut(constants map[string]*graph.Tensor) (required, optional []ports.Input) {
	if file, ok := m.source.(*onnx.Model); ok {
		optional = file.OptionalInputs()
	}
	return slices.DeleteFunc(m.source.Inputs(), func(in ports.Input) bool { return constants[in.Name] != nil }), optional
}

// Limits returns, by input, the shapes that o's Shapes and Ranges and a saved plan's ranges allow.
// It lacks an input that none of them limits.
func (m *Model) Limits(o Options) (_ map[string]formats.ShapeRange, err error) {
	defer panics.Catch(&err)
	if m.source == nil {
		return nil, errNoSource
	}
	fixed := map[string]formats.ShapeRange{}
	for name, shape := range o.Shapes {
		fixed[name] = formats.ShapeRange{Min: shape, Max: shape}
	}
	required, optional := m.inputsBut(o.Constants)
	limits, err := ports.NewLimits(required, optional, o.Ranges, fixed)
	return limits.ByInput, err
}

// HasRanges reports whether the model was saved with ranges for its open dimensions.
func (m *Model) HasRanges() bool {
	return m.source != nil && slices.ContainsFunc(m.source.Inputs(), func(in ports.Input) bool { return in.Saved.Min != nil })
}

var errNoSource = errors.New("the model was not read from anything")

// Register lets YAML models hold another kind of operator. Defaults is a struct, and its fields
// are the operator's keys, in snake_case, with the values that they have when they are left out.
//
// Fields must be exported. They may be numbers, bools, strings, text marshalers, *graph.Tensor,
// graph.Encoding, and slices, arrays and structs of those. Register refuses other types, and a
// kind or a key that is taken.
func Register(defaults graph.Op) (err error) {
	defer panics.Catch(&err)
	return schema.Register(defaults)
}
