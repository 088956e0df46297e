package schema

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
)

// Draft is a graph spelled out, which lacks only the name of its weights file.
type Draft struct {
	head, body string
	// Tensors holds the weights by the names that the text knows them by. It is nil if it names no file.
	Tensors map[string]*graph.Tensor
}

// NewDraft spells out g.
func NewDraft(g *graph.Graph) (*Draft, error) { return newDraft(g, newWeightSet()) }

func newDraft(g *graph.Graph, weights *weightSet) (*Draft, error) {
	if err := g.Verify(); err != nil {
		return nil, err
	}
	head := "version: 1\n"
	if g.IsOpen() && g.Ranges == nil {
		return nil, errors.New("the graph has open dimensions, but no ranges for them")
	} else if g.IsOpen() {
		head = fmt.Sprintf("version: %d\n", openVersion)
	}
	if g.Name != "" {
		head += "name: " + quote(g.Name) + "\n"
	}
	head += plannedForText(g)
	var body strings.Builder
	if len(g.Metadata) > 0 {
		body.WriteString("metadata:\n")
	}
	for _, key := range slices.Sorted(maps.Keys(g.Metadata)) {
		fmt.Fprintf(&body, "  - {key: %s, value: %s}\n", quote(key), quote(g.Metadata[key]))
	}
	err := writeGraph(&body, g, weights)
	if err == nil {
		err = writeClasses(&body, g, weights)
	}
	if err != nil {
		return nil, err
	}
	return &Draft{head: head, body: body.String(), Tensors: weights.tensors}, nil
}

func writeGraph(body *strings.Builder, g *graph.Graph, weights *weightSet) error {
	writeRanges(body, g)
	body.WriteString("inputs:\n")
	for _, p := range g.Inputs {
		fmt.Fprintf(body, "  - %v\n", inputLine(p, g.Target != ""))
	}
	body.WriteString("nodes:\n")
	for _, n := range g.Nodes {
		w := &writer{weights: weights, node: n}
		if err := bail.Try(func() { w.writeNode(g.Target != "") }); err != nil {
			return n.Errorf("%w", err)
		}
		fmt.Fprintf(body, "  - %v\n", &w.line)
	}
	fmt.Fprintf(body, "outputs: %s\n", list(g.Outputs, outputWord))
	return nil
}

// Parts returns the mapping of each node, and the text before and after their list.
func (d *Draft) Parts() (head string, nodes []string, foot string) {
	before, list, _ := strings.Cut(d.body, "\nnodes:\n")
	for line := range strings.Lines(list) {
		if node, ok := strings.CutPrefix(line, "  - "); ok {
			nodes = append(nodes, strings.TrimSuffix(node, "\n"))
		} else if strings.HasPrefix(line, " ") {
			nodes[len(nodes)-1] += "\n" + strings.TrimSuffix(line, "\n")
		} else {
			foot += line
		}
	}
	return d.head + before + "\nnodes:\n", nodes, foot
}

// Write writes the text. It names no weights file if weights is empty.
func (d *Draft) Write(w io.Writer, weights string) error {
	text := d.head
	if weights != "" {
		text += "weights: " + quote(weights) + "\n"
	}
	whole := []byte(text + d.body)
	if err := checkSize(whole); err != nil {
		return err
	}
	_, err := w.Write(whole)
	return err
}

// IsPlanOn reports whether a file starts as Write starts a plan with those weights.
func IsPlanOn(head []byte, weights string) bool {
	return regexp.MustCompile(`^version: \d+\n(name: .*\n)?target: .*\n(\w+: .*\n)*weights: ` + regexp.QuoteMeta(quote(weights)) + `\n`).Match(head)
}

func portLine(p graph.Port) *line {
	l := &line{}
	l.put("name", quote(p.Name))
	if p.Value.Name != p.Name {
		l.put("value", quote(p.Value.Name))
	}
	if p.Format != "" {
		l.put("format", quote(string(p.Format)))
	}
	if p.Device != "" {
		l.put("device", quote(string(p.Device)))
	}
	return l
}

func inputLine(p graph.Port, planned bool) *line {
	l, v := portLine(p), p.Value
	l.put("shape", list(v.Shape, spellExtent))
	if v.Encoding != (graph.Encoding{}) {
		l.encoding(v.Encoding)
	}
	if planned && v.Format != formats.NCHW && v.Format != p.Format {
		l.put("settled", quote(string(v.Format)))
	}
	return l
}

func outputWord(p graph.Port) string {
	l := portLine(p)
	if len(l.keys) > 1 {
		return l.String()
	}
	return quote(p.Name)
}

func (w *writer) writeNode(planned bool) {
	n, operator := w.node, bail.Must(registry.of(w.node.Op))
	names := func(values []*graph.Value) string {
		return list(values, func(v *graph.Value) string { return quote(v.Name) })
	}
	w.put("name", quote(n.Name))
	w.put("op", quote(operator.defaults.Kind()))
	if len(n.Inputs) > 0 {
		w.put("inputs", names(n.Inputs))
	}
	if !hasUsualOutputs(n) {
		w.put("outputs", names(n.Outputs))
	}
	operator.write(w, n.Op)
	if planned {
		w.plan(n)
	}
}

// hasUsualOutputs reports whether n's outputs are named as graph.Add names them.
func hasUsualOutputs(n *graph.Node) bool {
	if len(n.Outputs) == 1 {
		return n.Outputs[0].Name == n.Name
	}
	for i, v := range n.Outputs {
		if v.Name != n.Name+"."+strconv.Itoa(i) {
			return false
		}
	}
	return true
}
