package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	gonum "gonum.org/v1/gonum/graph"
	"gonum.org/v1/gonum/graph/encoding"
	"gonum.org/v1/gonum/graph/encoding/dot"
	"gonum.org/v1/gonum/graph/multi"

	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/panics"
)

// DOT writes the planned graph for Graphviz, coloured by format. Relayouts are red hexagons,
// and the edges of a fused chain are bold.
func DOT(w io.Writer, r *gopt.Result) (err error) {
	defer panics.Catch(&err)
	if err := check(w, r); err != nil {
		return err
	}
	amount := unitOf(r.Graph)
	g := dotGraph{multi.NewDirectedGraph(), quoted(title(r), amount(r.Cost)+", "+proof(r))}
	flat := flattened(r.Graph)
	sources, count := map[*graph.Value]dotNode{}, int64(0)
	vertex := func(id, shape, colour string, lines ...string) dotNode {
		n := dotNode{multi.Node(count), id, attributes("label", quoted(lines...), "shape", shape, "color", colour, "fillcolor", colour+"40")}
		g.AddNode(n)
		count++
		return n
	}
	edge := func(v *graph.Value, to dotNode) {
		label, width := v.Shape.String(), "1"
		if v.Fused {
			label, width = "fused", "4"
		}
		g.SetLine(dotEdge{g.NewLine(sources[v], to), attributes("label", quoted(label), "color", colour(v.Format), "penwidth", width)})
	}
	for i, port := range flat.Inputs {
		sources[port.Value] = vertex(fmt.Sprint("in", i), "ellipse", colour(port.Value.Format), port.Name, place(port.Value))
	}
	for i, n := range flat.Nodes {
		shape, lines := "box", []string{n.Name, fmt.Sprint(n.Op.Kind(), " ", n.Plan.Format), n.Plan.Kernel}
		if isRelayout(n) {
			shape, lines = "hexagon", []string{n.Name, conversion(n)}
		}
		node := vertex(fmt.Sprint("n", i), shape, nodeColour(n), append(lines, amount(n.Plan.Cost))...)
		for _, v := range n.Inputs {
			edge(v, node)
		}
		for _, v := range n.Outputs {
			sources[v] = node
		}
	}
	for i, port := range flat.Outputs {
		edge(port.Value, vertex(fmt.Sprint("out", i), "ellipse", colour(port.Value.Format), port.Name, place(port.Value)))
	}
	text, err := dot.MarshalMulti(g, "plan", "", "\t")
	if err != nil {
		return err
	}
	_, err = w.Write(append(text, '\n'))
	return err
}

// dotGraph has parallel edges, as a node may read a value twice.
type dotGraph struct {
	*multi.DirectedGraph
	label string
}

func (g dotGraph) DOTAttributers() (whole, node, edge encoding.Attributer) {
	return attributes("label", g.label, "labelloc", "t"),
		attributes("style", "rounded,filled", "fontname", "Helvetica", "fontsize", "10"),
		attributes("fontname", "Helvetica", "fontsize", "8")
}

type dotNode struct {
	multi.Node
	name string
	encoding.Attributer
}

func (n dotNode) DOTID() string { return n.name }

type dotEdge struct {
	gonum.Line
	encoding.Attributer
}

// attributes takes keys and values in turn.
func attributes(pairs ...string) encoding.Attributer {
	var list encoding.Attributes
	for pair := range slices.Chunk(pairs, 2) {
		list = append(list, encoding.Attribute{Key: pair[0], Value: pair[1]})
	}
	return &list
}

// Graphviz expands backslash escapes and HTML entities even in a quoted label.
var dotEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;")

// quoted returns a label of several lines.
func quoted(lines ...string) string {
	const widest = 120 // some versions of Graphviz refuse a long string
	escaped := lists.Map(lines, func(line string) string { return dotEscapes.Replace(shortened(line, widest)) })
	return `"` + strings.Join(escaped, `\n`) + `"`
}
