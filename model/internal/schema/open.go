package schema

// From version 2, a model may name its open dimensions and give them ranges. Any whole number that is an
// extent may then be an expression over those. A plan may have other classes, each a whole graph for narrower ranges.

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/extent"
	"github.com/layoutopt/layoutopt/model/internal/ports"
)

const (
	// openVersion is that of a file with ranges. Any other is written as version 1, which earlier releases read.
	openVersion = 2
	// maxDimensions and maxClasses are more than the pass makes.
	maxDimensions, maxClasses = 64, 64
)

// dimensions is a model's or a class's, in the order of their names.
type dimensions []graph.Range

// extent reads a number, or an expression over ds.
func (ds dimensions) extent(it *item) int {
	if ds == nil || bail.Try(func() { it.int64() }) == nil {
		return int(it.int64())
	}
	it.want(scalar, "a whole number or an expression")
	var symbols []extent.Symbol
	for _, d := range ds {
		symbols = append(symbols, extent.Symbol{Name: d.Name, Step: d.Step})
	}
	e, err := extent.Parse(it.text, symbols)
	if err != nil {
		it.fail("%w", err)
	}
	return e
}

func spellExtent(e int) string {
	if extent.IsOpen(e) {
		return quote(extent.String(e))
	}
	return strconv.Itoa(e)
}

// readOpen reads the keys that a model of version 2 and a class have in common, but for the graph itself.
func (d *Document) readOpen(r *record) {
	r.read("dimensions", func(it *item) {
		it.expect(len(it.list()) <= maxDimensions, fmt.Sprintf("at most %d", maxDimensions))
		d.dimensions = parseList(it, parseDimension)
		slices.SortFunc(d.dimensions, func(a, b graph.Range) int { return strings.Compare(a.Name, b.Name) })
	})
	r.require("dimensions")
	r.read("conditions", func(it *item) { d.conditions = parseList(it, d.extent) })
}

func parseDimension(it *item) graph.Range {
	r, d := it.record(), graph.Range{Step: 1}
	for _, key := range []string{"name", "min", "max"} {
		r.require(key)
	}
	r.read("name", func(it *item) {
		d.Name = strings.TrimSpace(it.string())
		it.expect(extent.IsName(d.Name), "letters, digits and underscores, and no digit first")
	})
	r.read("min", func(it *item) { d.Min = it.int() })
	r.read("max", func(it *item) { d.Max = it.int() })
	r.read("step", func(it *item) { d.Step = it.int() })
	r.finish()
	if d.Step < 1 || d.Min < 1 || d.Min > d.Max || d.Min%d.Step != 0 || d.Max%d.Step != 0 {
		it.fail("dimension %q needs a min and a max, in order, that are positive multiples of its step", d.Name)
	}
	return d
}

// parseClasses gives each class all that d has beside its own graph.
func (d *Document) parseClasses(it *item) {
	if it == nil {
		return
	}
	it.expect(len(it.list()) <= maxClasses, fmt.Sprintf("at most %d classes", maxClasses))
	d.classes = parseList(it, func(it *item) *Document {
		class, r := *d, it.record()
		class.isClass, class.dimensions, class.conditions = true, nil, nil
		class.readOpen(r)
		inputs, nodes, outputs := r.take("inputs"), r.take("nodes"), r.take("outputs")
		r.require("outputs")
		r.finish()
		class.inputs, class.nodes, class.outputs = parseList(inputs, class.parseInput), parseList(nodes, parseNode), parseList(outputs, parseOutput)
		within := func(own, whole graph.Range) bool {
			return own.Name == whole.Name && own.Step == whole.Step && own.Min >= whole.Min && own.Max <= whole.Max
		}
		alike := func(a, b input) bool { return a.name == b.name && a.encoding == b.encoding && a.shape.Equal(b.shape) }
		if !slices.EqualFunc(class.dimensions, d.dimensions, within) || !slices.EqualFunc(class.inputs, d.inputs, alike) {
			it.fail("a class must have the model's inputs, and its dimensions within the model's ranges")
		}
		return &class
	})
}

// declare returns an input as the file declares it.
func (ds dimensions) declare(in input) ports.Input {
	declared := ports.Input{Name: in.name, DType: in.encoding.DType, Shape: slices.Clone(in.shape)}
	if !in.shape.IsOpen() {
		return declared
	}
	declared.Names, declared.Saved = make([]string, len(in.shape)), formats.ShapeRange{Min: slices.Clone(in.shape), Max: slices.Clone(in.shape)}
	for _, d := range ds {
		for axis, e := range in.shape {
			if e == d.Extent() {
				declared.Shape[axis], declared.Names[axis], declared.Saved.Min[axis], declared.Saved.Max[axis] = ports.Open, d.Name, d.Min, d.Max
			}
		}
	}
	return declared
}

// buildOpen returns the graph with all its classes or, if the shapes of its inputs are numbers, that of their class at those.
func (d *Document) buildOpen(r ports.Request, shapes []formats.Shape, random *randomWeights) *builder {
	if slices.ContainsFunc(shapes, formats.Shape.IsOpen) {
		b := d.build(r, d.ownShapes(), random)
		for _, class := range d.classes {
			b.graph.Classes = append(b.graph.Classes, class.build(r, d.ownShapes(), random).graph)
		}
		bail.If(b.graph.Verify())
		return b
	}
	holds := func(class *Document) bool {
		return slices.EqualFunc(class.Inputs(), shapes, func(in ports.Input, s formats.Shape) bool { return in.Saved.Min == nil || in.Saved.Contains(s) })
	}
	class := d
	at := slices.IndexFunc(d.classes, holds)
	if at >= 0 {
		class = d.classes[at]
	}
	b := class.build(r, d.ownShapes(), random)
	b.graph.Ranges = d.dimensions
	b.bind(shapes)
	return b
}

func (d *Document) ownShapes() (shapes []formats.Shape) {
	for _, in := range d.inputs {
		shapes = append(shapes, slices.Clone(in.shape))
	}
	return shapes
}

// bind puts the graph at those shapes in the place of the open one.
func (b *builder) bind(shapes []formats.Shape) {
	bound, err := b.graph.Bind(shapes...)
	if fixed, ok := errors.AsType[*extent.FixedError](err); ok {
		err = graph.InputErrorf("", "the model cannot take inputs of %v: %w", shapes, fixed.Err)
	}
	bail.If(err)
	b.graph = bound
	clear(b.values)
	for _, port := range bound.Inputs {
		b.values[port.Value.Name] = port.Value
	}
	for _, n := range bound.Nodes {
		for _, v := range n.Outputs {
			b.values[v.Name] = v
		}
	}
	b.verify()
}

// dropUnreadDimensions follows a cut of an open graph, which may have dropped all the inputs that have some. Asked holds the inputs' shapes.
func (b *builder) dropUnreadDimensions(asked map[string]formats.Shape) {
	g := b.graph
	var shapes []formats.Shape
	for _, port := range g.Inputs {
		shapes = append(shapes, asked[port.Name])
	}
	lacks := func(e int) bool {
		return !slices.ContainsFunc(g.Inputs, func(p graph.Port) bool { return slices.Contains(p.Value.Shape, e) })
	}
	isLost := func(e int) bool {
		return slices.ContainsFunc(extent.Symbols(e), func(s extent.Symbol) bool { return lacks(s.Extent()) })
	}
	g.Classes, g.Conditions = nil, slices.DeleteFunc(g.Conditions, isLost)
	g.Ranges = slices.DeleteFunc(g.Ranges, func(r graph.Range) bool { return lacks(r.Extent()) })
	if !slices.ContainsFunc(shapes, formats.Shape.IsOpen) {
		b.bind(shapes)
	}
}

// writeRanges writes the keys that readOpen reads.
func writeRanges(text *strings.Builder, g *graph.Graph) {
	if g.Ranges != nil {
		text.WriteString("dimensions:\n")
	}
	for _, r := range g.Ranges {
		fmt.Fprintf(text, "  - {name: %s, min: %d, max: %d, step: %d}\n", quote(r.Name), r.Min, r.Max, r.Step)
	}
	if len(g.Conditions) > 0 {
		fmt.Fprintf(text, "conditions: %s\n", list(g.Conditions, spellExtent))
	}
}

// writeClasses follows the graph's own nodes, so that those have the usual names for their tensors.
func writeClasses(text *strings.Builder, g *graph.Graph, weights *weightSet) error {
	if len(g.Classes) > 0 {
		text.WriteString("classes:\n")
	}
	weights.forClass = true
	for _, class := range g.Classes {
		var own strings.Builder
		if err := writeGraph(&own, class, weights); err != nil {
			return err
		}
		text.WriteString("  - " + strings.ReplaceAll(strings.TrimSuffix(own.String(), "\n"), "\n", "\n    ") + "\n")
	}
	return nil
}
