// Package export writes graphs as ONNX.
//
// Every tensor is written as it lies in memory. A graph with no plan, or one for the onnx target,
// becomes standard operators (standard.go). Any other plan becomes a call of a model-local function
// for each node (function.go). Both write an operator the same way (operators.go).
package export

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/base/lists"
)

const (
	// standardTarget is profiles.ONNX.
	standardTarget = "onnx"
	defaultOpset   = 20
	oldestOpset    = 11
)

// exporter holds what belongs to the whole file.
type exporter struct {
	graph  *graph.Graph
	main   *scope
	opset  int
	opsets map[string]int

	inputs, outputs []*tensor
	initializers    []*tensor
	literals        map[string]*tensor
	held            map[heldKey]*tensor
	metadata        map[string]string

	names      nameSet
	innerNames map[innerName]string

	// The rest is for a plan that is written as functions.
	planned
}

// New translates g.
func New(g *graph.Graph) (_ *File, err error) {
	if err := g.Verify(); err != nil {
		return nil, err
	}
	for _, n := range g.AllNodes() {
		if slices.ContainsFunc(n.Outputs, func(v *graph.Value) bool { return v.DType == formats.BFloat16 }) {
			return nil, n.Errorf("a plan in bfloat16 cannot be exported: save it as YAML, or plan in float32")
		}
	}
	defer bail.Catch(&err)
	e := &exporter{
		graph: g, opsets: keptOpsets(g), literals: map[string]*tensor{}, held: map[heldKey]*tensor{},
		metadata: map[string]string{}, names: nameSet{"": 1}, innerNames: map[innerName]string{},
	}
	maps.Copy(e.metadata, g.Metadata)
	e.main, e.opset = &scope{exporter: e}, cmp.Or(e.opsets[""], defaultOpset)
	e.opsets[""] = e.opset
	if e.opset < oldestOpset {
		bail.Errorf("operators are kept as they are from opset %d, and the oldest that can be written is %d: convert the model first", e.opset, oldestOpset)
	}
	write := e.main.standard
	if g.Target != "" && g.Target != standardTarget {
		e.startPlan()
		write = e.callFunction
	}
	values := map[*graph.Value]*tensor{}
	for _, port := range g.Inputs {
		values[port.Value] = physical(port.Value.Type)
		values[port.Value].name, e.inputs = e.names.fresh(cmp.Or(port.Name, "input")), append(e.inputs, values[port.Value])
	}
	for _, n := range g.Nodes {
		if err := bail.Try(func() { e.add(n, values, write) }); err != nil {
			return nil, n.Errorf("%w", err)
		}
	}
	e.name(values)
	e.finishPlan()
	return e.encode(), nil
}

func (e *exporter) add(n *graph.Node, values map[*graph.Value]*tensor, write func(*graph.Node, []*tensor) []*tensor) {
	e.main.stem = n.Name
	first := len(e.main.nodes)
	for i, y := range write(n, lists.Lookup(values, n.Inputs)) {
		y.dynamic, values[n.Outputs[i]] = n.Outputs[i].Dynamic, y
	}
	for _, made := range e.main.nodes[first:] {
		made.name = n.Name
	}
}

// name names every tensor and node of the graph. Ports come first, and then the values of the model.
func (e *exporter) name(values map[*graph.Value]*tensor) {
	for _, port := range e.graph.Outputs {
		y := values[port.Value]
		if y.name != port.Name || y.name == "" {
			if _, ok := e.names[port.Name]; ok {
				bail.Errorf("output %q needs a name of its own, which no input has", port.Name)
			}
			if y.name != "" || y.data != nil {
				y = e.main.unary("Identity", y)
				y.dynamic, y.unranked = port.Value.Dynamic, values[port.Value].unranked
			}
			y.name = e.names.fresh(port.Name)
		}
		e.outputs = append(e.outputs, y)
	}
	for _, n := range e.graph.Nodes {
		for _, v := range n.Outputs {
			y := values[v]
			if y.name == "" && e.names[v.Name] > 0 {
				y.name = e.names.fresh(v.Name + "@" + string(v.Format))
			} else if y.name == "" {
				y.name = e.names.fresh(v.Name)
			}
		}
	}
	nodeNames := nameSet{"": 1}
	for _, n := range e.main.nodes {
		n.name = nodeNames.fresh(cmp.Or(n.name, n.op))
		e.names.give(n.out)
	}
	e.names.give(e.initializers)
}

// nameSet holds the names that are taken, each with how many others have been made from it.
type nameSet map[string]int

// fresh takes the wanted name, with a number after it if need be. ONNX wants names to be UTF-8.
func (names nameSet) fresh(wanted string) string {
	wanted = strings.ToValidUTF8(wanted, "?")
	name := wanted
	for names[name] > 0 {
		name = wanted + "/" + strconv.Itoa(names[wanted])
		names[wanted]++
	}
	names[name] = 1
	return name
}

// give names the tensors that have no name after their stems.
func (names nameSet) give(tensors []*tensor) {
	for _, t := range tensors {
		if t != nil && t.name == "" {
			t.name = names.fresh(t.stem)
		}
	}
}
