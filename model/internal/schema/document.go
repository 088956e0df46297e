// Package schema reads and writes models in our own format: YAML, with weights in a safetensors file.
//
// An operator's keys are the names of its struct's fields, in snake_case. One reflective codec
// (decode.go, encode.go) serves every operator, and builtin.go gives some of them shorthands.
package schema

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/extent"
	"github.com/layoutopt/layoutopt/model/internal/ports"
	"github.com/layoutopt/layoutopt/model/internal/safetensors"
	"github.com/layoutopt/layoutopt/model/internal/stored"
)

// Document is a parsed file. Nothing changes it after Parse.
type Document struct {
	name string
	plannedFor
	metadata map[string]string
	wiring
	// weights is nil if the model names no file.
	weights *weightsFile

	dimensions
	conditions []int
	classes    []*Document
	// isClass says that it is one of another's classes. Its nodes must then name their tensors.
	isClass bool
}

type weightsFile struct {
	name    string
	size    int64
	tensors func() (map[string]*graph.Tensor, error)
}

// port is what inputs and outputs have in common.
type port struct {
	source *item
	// value names the tensor, which is usually called as the port is.
	name, value string
	format      formats.Format
	device      graph.Device
}

type input struct {
	port
	encoding graph.Encoding
	shape    formats.Shape
	// planned is the format that a plan gave an input which asks for none.
	planned formats.Format
}

// nodeEntry is a node as far as it can be read with no shapes.
type nodeEntry struct {
	source   *item
	name     string
	operator *operator
	inputs   []string
	// outputs is nil for the names that graph.Add gives.
	outputs []string
	bodies  []wiring
}

// Parse reads a model's text, and opens its weights.
func Parse(data []byte, open stored.Opener) (_ *Document, err error) {
	defer bail.Catch(&err)
	root := parseText(data)
	if root.kind != mapping {
		bail.Errorf("this is neither an ONNX nor a YAML model")
	}
	d, r := &Document{}, root.record()
	var classes *item
	version := 0
	r.read("version", func(it *item) {
		version = it.int()
		if version < 1 || version > openVersion {
			it.fail("this program reads versions 1 and %d, not %d", openVersion, version)
		}
	})
	if version == openVersion || version == 0 && r.peek("dimensions") != nil { // which lacks only its version
		d.readOpen(r)
		classes = r.take("classes")
	}
	r.read("name", func(it *item) { d.name = it.string() })
	d.plannedFor = readPlannedFor(r)
	it := r.peek("metadata")
	if it == nil || !it.anchored { // with anchors, any key is a place to keep them
		r.read("metadata", func(it *item) { d.metadata = parseMetadata(it) })
	}
	weights, inputs, nodes, outputs := r.take("weights"), r.take("inputs"), r.take("nodes"), r.take("outputs")
	r.require("version")
	r.require("outputs")
	for i, key := range r.keys {
		if r.values[i].anchored || strings.HasPrefix(key.text, "x-") { // a place to keep anchors
			r.take(key.text)
		}
	}
	r.finish()

	d.inputs, d.outputs = parseList(inputs, d.parseInput), parseList(outputs, parseOutput)
	if nodes != nil && len(nodes.values) > graph.MaxNodes {
		nodes.fail("the graph is over the limit of %d nodes", graph.MaxNodes)
	}
	d.nodes = parseList(nodes, parseNode)
	if weights != nil {
		weights.within(prefix("weights"), func() { d.weights = openWeights(weights.string(), open) })
	} else {
		d.markRandom()
	}
	d.parseClasses(classes)
	return d, nil
}

// parseMetadata reads a list of pairs. A mapping would lose the letter case of its keys.
func parseMetadata(it *item) map[string]string {
	metadata := map[string]string{}
	for _, pair := range it.list() {
		r, key, value := pair.record(), "", ""
		r.require("key")
		r.read("key", func(it *item) { key = it.string() })
		r.read("value", func(it *item) { value = it.string() })
		r.finish()
		if _, ok := metadata[key]; ok {
			pair.fail("key %q is given twice", key)
		}
		metadata[key] = value
	}
	return metadata
}

// Metadata returns a copy of the author's notes.
func (d *Document) Metadata() map[string]string { return maps.Clone(d.metadata) }

// Outputs returns the outputs. The file gives only their names, so their types are those of its
// graph, if that can be built with no shapes given. An open batch leaves every extent open.
func (d *Document) Outputs() []ports.Input {
	r := ports.Request{Budget: stored.NewBudget(0), Shapes: map[string]formats.Shape{}}
	for _, in := range d.inputs {
		if in.shape.IsOpen() {
			r.Shapes[in.name] = in.shape
		}
	}
	g, err := d.Graph(r)
	open := slices.ContainsFunc(d.inputs, func(in input) bool { return slices.Contains(in.shape, ports.Open) })
	outputs := make([]ports.Input, len(d.outputs))
	for i, out := range d.outputs {
		outputs[i].Name = out.name
		if err != nil {
			continue
		}
		v := g.Outputs[i].Value
		outputs[i].DType, outputs[i].Shape = v.DType, append(formats.Shape{}, v.Bound(func(e int) int {
			if extent.IsOpen(e) {
				return ports.Open
			}
			return e
		}).Shape...)
		if open {
			outputs[i].Shape = slices.Repeat(formats.Shape{ports.Open}, len(v.Shape))
		}
	}
	return outputs
}

// anyCase returns the known name that matches in any letter case. Other names are the user's own.
func anyCase[S ~string](name string, known ...S) S {
	for _, k := range known {
		if strings.EqualFold(name, string(k)) {
			return k
		}
	}
	return S(name)
}

func parseList[T any](it *item, parse func(*item) T) []T {
	if it == nil {
		return nil
	}
	parsed := make([]T, len(it.list()))
	for i, element := range it.list() {
		parsed[i] = parse(element)
	}
	return parsed
}

func openWeights(name string, open stored.Opener) *weightsFile {
	file := bail.Must(open(name))
	return &weightsFile{name: name, size: file.Size, tensors: sync.OnceValues(func() (map[string]*graph.Tensor, error) {
		data, err := file.Bytes()
		if err != nil {
			return nil, err
		}
		return safetensors.Parse(data)
	})}
}

func parsePort(r *record) port {
	p := port{source: r.item}
	r.require("name")
	r.read("name", func(it *item) { p.name, p.value = it.string(), it.string() })
	r.read("value", func(it *item) { p.value = it.string() })
	r.read("format", func(it *item) {
		p.format = formats.Any
		if it.word() != string(formats.Any) {
			p.format = parseFormat(it)
		}
	})
	r.read("device", func(it *item) { p.device = parseDevice(it) })
	return p
}

func parseFormat(it *item) formats.Format {
	return bail.Must(formats.Parse(strings.TrimSpace(it.string())))
}

func parseOutput(it *item) port {
	if it.kind == scalar {
		return port{source: it, name: it.text, value: it.text}
	}
	r := it.record()
	out := parsePort(r)
	r.finish()
	return out
}

func (ds dimensions) parseInput(it *item) input {
	r := it.record()
	in := input{port: parsePort(r)}
	it.within(prefix("input %q", in.name), func() {
		r.require("shape")
		r.read("shape", func(it *item) { in.shape = ds.parseOpenShape(it) })
		r.read("settled", func(it *item) { in.planned = parseFormat(it) })
		in.encoding = r.encoding(formats.Uint8)
		r.finish()
		bail.If(in.encoding.Validate())
	})
	return in
}

// parseOpenShape takes -1, ? and null for an open dimension, and 1x3x224x224 for a list.
func (ds dimensions) parseOpenShape(it *item) formats.Shape {
	extents := it.values
	if it.kind != sequence {
		extents = nil
		for _, word := range strings.SplitN(it.word(), "x", formats.MaxRank+1) {
			extents = append(extents, &item{kind: scalar, line: it.line, text: word})
		}
	}
	if len(extents) > formats.MaxRank {
		it.fail("it is over the limit of %d axes", formats.MaxRank)
	}
	shape := slices.Repeat(formats.Shape{ports.Open}, len(extents))
	for axis, given := range extents {
		at := slices.IndexFunc(ds, func(d graph.Range) bool { return d.Name == strings.TrimSpace(given.text) })
		switch {
		case at >= 0:
			shape[axis] = ds[at].Extent()
		case ds != nil:
			given.expect(bail.Try(func() { shape[axis] = given.int() }) == nil && shape[axis] >= 0, "an extent, or the name of a dimension")
		case given.kind != null && given.text != "?":
			shape[axis] = given.int()
			given.expect(shape[axis] >= ports.Open, "an extent, or -1 to leave it open")
		}
	}
	return shape
}

// wiringKeys are those of a node that parseNode reads.
var wiringKeys = []string{"name", "op", "inputs", "outputs"}

func parseNode(it *item) nodeEntry {
	r, n := it.record(), nodeEntry{source: it}
	for _, key := range []string{"name", "op", "inputs"} {
		r.refuseMisspelled(key)
		if key != "inputs" && r.peek(key) == nil {
			it.fail("a node's key %q is missing", key)
		}
	}
	r.read("name", func(it *item) { n.name = it.string() })
	it.within(prefix("node %q", n.name), func() {
		r.read("op", func(it *item) { n.operator = bail.Must(registry.named(it.string())) })
		r.read("inputs", func(it *item) { n.inputs = parseList(it, (*item).string) })
		r.read("outputs", func(it *item) { n.outputs = parseList(it, (*item).string) })
		if _, ok := n.operator.defaults.(graph.Control); ok {
			n.bodies = n.parseBodies(r)
		}
	})
	return n
}

// Inputs returns the inputs as the file declares them.
func (d *Document) Inputs() []ports.Input {
	inputs := make([]ports.Input, len(d.inputs))
	for i, in := range d.inputs {
		inputs[i] = d.declare(in)
	}
	return inputs
}
