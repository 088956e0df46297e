package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
)

// DOT writes the planned graph for Graphviz, coloured by format. Relayouts are red hexagons,
// and the edges of a fused chain are bold.
func DOT(w io.Writer, r *gopt.Result) error {
	if err := check(w, r); err != nil {
		return err
	}
	var text strings.Builder
	fmt.Fprintf(&text, "digraph plan {\n\tlabel=%s;\n\tlabelloc=t;\n", quoted(title(r), duration(r.Cost)+", "+proof(r)))
	text.WriteString("\tnode [shape=box, style=\"rounded,filled\", fontname=Helvetica, fontsize=10];\n")
	text.WriteString("\tedge [fontname=Helvetica, fontsize=8];\n")

	sources := map[*graph.Value]string{}
	vertex := func(id, shape, colour string, lines ...string) {
		fmt.Fprintf(&text, "\t%s [label=%s, shape=%s, color=\"%s\", fillcolor=\"%[4]s40\"];\n", id, quoted(lines...), shape, colour)
	}
	edge := func(v *graph.Value, to string) {
		label, width := v.Shape.String(), 1
		if v.Fused {
			label, width = "fused", 4
		}
		fmt.Fprintf(&text, "\t%s -> %s [label=%s, color=\"%s\", penwidth=%d];\n", sources[v], to, quoted(label), colour(v.Format), width)
	}
	for i, port := range r.Graph.Inputs {
		sources[port.Value] = fmt.Sprint("in", i)
		vertex(sources[port.Value], "ellipse", colour(port.Value.Format), port.Name, place(port.Value))
	}
	for i, n := range r.Graph.Nodes {
		id := fmt.Sprint("n", i)
		if isRelayout(n) {
			vertex(id, "hexagon", relayoutColour, n.Name, conversion(n), duration(n.Plan.Cost))
		} else {
			vertex(id, "box", colour(n.Plan.Format.Out), n.Name, fmt.Sprint(n.Op.Kind(), " ", n.Plan.Format), n.Plan.Kernel, duration(n.Plan.Cost))
		}
		for _, v := range n.Inputs {
			edge(v, id)
		}
		for _, v := range n.Outputs {
			sources[v] = id
		}
	}
	for i, port := range r.Graph.Outputs {
		id := fmt.Sprint("out", i)
		vertex(id, "ellipse", colour(port.Value.Format), port.Name, place(port.Value))
		edge(port.Value, id)
	}
	text.WriteString("}\n")
	_, err := io.WriteString(w, text.String())
	return err
}

// Graphviz expands backslash escapes and HTML entities even in a quoted label.
var dotEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;")

// quoted returns a label of several lines.
func quoted(lines ...string) string {
	const widest = 120 // some versions of Graphviz refuse a long string
	escaped := make([]string, len(lines))
	for i, line := range lines {
		escaped[i] = dotEscapes.Replace(shortened(line, widest))
	}
	return `"` + strings.Join(escaped, `\n`) + `"`
}
