package export

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/model/internal/onnx"
	"github.com/layoutopt/layoutopt/model/internal/onnxpb"
	"github.com/layoutopt/layoutopt/model/internal/schema"
	"github.com/layoutopt/layoutopt/opr"
)

// planned is the state of an export as functions.
type planned struct {
	tensors map[string]*graph.Tensor
	record  *onnx.PlanRecord
	// lines holds the text of the nodes that are yet to be written.
	lines []string
	// storedNames holds the text's name for each tensor, and stored where each of those lies in the file.
	storedNames map[heldKey]string
	stored      map[string]storedTensor
	// weightFormat is that of the node at hand.
	weightFormat formats.Format

	functions []*onnxpb.FunctionProto
	// functionNames holds the name of each function by its kind and its encoding, and bodies counts them by kind.
	functionNames map[string]string
	bodies        map[string]int
}

type storedTensor struct {
	held *tensor
	onnx.PlanTensor
}

func (e *exporter) startPlan() {
	readBack, ahead := withPhysicalPorts(e.graph)
	draft := bail.Must(schema.NewDraft(readBack))
	head, lines, foot := draft.Parts()
	listed := func(lines []string) (text string) {
		for _, line := range lines {
			text += "  - " + line + "\n"
		}
		return text
	}
	e.opsets[onnx.PlanDomain] = onnx.PlanVersion
	e.planned = planned{
		tensors: draft.Tensors, lines: lines[ahead:],
		record:      &onnx.PlanRecord{Head: head + listed(lines[:ahead]), Foot: listed(lines[ahead+len(e.graph.Nodes):]) + foot},
		storedNames: map[heldKey]string{}, stored: map[string]storedTensor{}, functionNames: map[string]string{}, bodies: map[string]int{},
	}
	for name, t := range draft.Tensors {
		e.storedNames[keyOf(t, "")] = name
	}
}

func (e *exporter) noteStored(name string, t graph.Type, held *tensor) {
	if _, ok := e.stored[name]; name != "" && !ok {
		e.stored[name] = storedTensor{held, onnx.PlanTensor{Name: name, Shape: t.Shape, Format: t.Format}}
	}
}

// callFunction writes n as a call. The function's body unpacks its inputs, does the operator's
// work on logical shapes, and packs its results.
func (e *exporter) callFunction(n *graph.Node, in []*tensor) []*tensor {
	body, line := &scope{exporter: e, isFunction: true, stem: "t"}, e.lines[0]
	e.lines, e.weightFormat = e.lines[1:], cmp.Or(n.Plan.WeightFormat, opr.StoredWeightFormat(n.Op))
	call := &node{domain: onnx.PlanDomain, in: in}
	parameters := lists.Map(graph.Types(n.Inputs), physical)
	var results []*tensor
	switch op := n.Op.(type) {
	case opr.Constant:
		results = list(physical(n.Outputs[0].Type))
		body.weights = [][2]*tensor{{e.hold(op.Value, n.Outputs[0].Format, n.Name), results[0]}}
	case opr.Relayout:
		results = list(body.convert(parameters[0], n.Inputs[0].Type, n.Outputs[0].Type))
	default:
		results = body.logical(n, parameters)
	}
	for _, pair := range body.weights {
		call.in, parameters = append(call.in, pair[0]), append(parameters, pair[1])
	}
	for i, v := range n.Outputs {
		call.out = append(call.out, physical(v.Type))
		call.out[i].unranked = results[i].unranked
	}
	call.attributes = []attribute{
		stringAttr("op", n.Op.Kind()), stringAttr("format", n.Plan.Format.String()), stringAttr("kernel", n.Plan.Kernel), stringAttr("device", string(n.Plan.Device)),
		stringAttr("weight_format", string(e.weightFormat)), flagAttr("fused", n.Outputs[0].Fused), stringAttr(onnx.PlanAttribute, line),
	}
	call.op = e.define(functionKind(n.Op), body, parameters, results)
	e.main.nodes = append(e.main.nodes, call)
	return call.out
}

// functionKind returns op's kind, unless that is the name of an operator of another domain.
func functionKind(op graph.Op) string {
	if _, ok := op.(opr.Opaque); ok {
		return "Opaque"
	}
	return op.Kind()
}

// define adds a function, unless there is one of that kind with that body, and returns its name, as in ConvBias_3.
// ONNX has overloads for this, but runtimes confuse them.
func (e *exporter) define(kind string, body *scope, parameters, results []*tensor) string {
	outer := e.names
	e.names = nameSet{}
	defer func() { e.names = outer }()
	for _, p := range parameters {
		p.name = e.names.fresh("x")
	}
	for i, y := range results {
		if y.name != "" {
			results[i] = body.unary("Identity", y)
		}
		results[i].name = e.names.fresh("y")
	}
	for _, n := range body.nodes {
		e.names.give(n.out)
	}
	f := &onnxpb.FunctionProto{
		Domain: new(onnx.PlanDomain), Input: namesOf(parameters), Output: namesOf(results), Node: body.encodeNodes(),
		Attribute: []string{"op", "format", "kernel", "device", "weight_format", "fused", onnx.PlanAttribute},
		// The shapes are part of what tells two functions apart, so they hold for every call.
		ValueInfo: valueInfos(slices.Concat(parameters, body.made())),
	}
	key := kind + string(bail.Must(proto.Marshal(f)))
	if e.functionNames[key] == "" {
		e.bodies[kind]++
		e.functionNames[key] = kind + "_" + strconv.Itoa(e.bodies[kind])
		f.Name, f.OpsetImport = new(e.functionNames[key]), onnxpb.Opsets(e.opsets)
		e.functions = append(e.functions, f)
	}
	return e.functionNames[key]
}

// finishPlan stores what the importer needs beside the calls to read the plan back.
func (e *exporter) finishPlan() {
	plan := e.record
	if plan == nil {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(e.tensors)) {
		if _, ok := e.stored[name]; !ok {
			e.names.give(list(e.hold(e.tensors[name], formats.NCHW, name)))
		}
		t := e.stored[name]
		t.Initializer = t.held.name
		plan.Tensors = append(plan.Tensors, t.PlanTensor)
	}
	for _, n := range e.main.nodes {
		plan.Wiring = onnx.AddWiring(plan.Wiring, namesOf(n.in), namesOf(n.out))
	}
	plan.Wiring = onnx.AddWiring(plan.Wiring, namesOf(e.inputs), namesOf(e.outputs))
	e.metadata[onnx.PlanKey] = string(bail.Must(json.Marshal(plan)))
}
