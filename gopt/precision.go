package gopt

import (
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/unique"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

// choosePrecision checks the precision that is asked for, and makes it the one that the plan will have.
// Each site then carries it to the cost model. A graph that was planned in float16 has lost its other digits.
func (j *job) choosePrecision(planned formats.DType) (notices []string, err error) {
	device := j.context.device
	if err := profiles.CheckPrecision(j.Precision, device); err != nil {
		return nil, err
	}
	if j.Precision == formats.BFloat16 && j.Table != nil {
		return nil, fmt.Errorf("precision %v needs a CPU target and its built-in kernels", j.Precision)
	}
	lacking := ""
	if model, ok := j.Costs.(profiles.MachineModel); ok && !model.HasPrecision(j.Precision) {
		lacking = fmt.Sprintf("the GPU %q", model.Machine().GPU)
		if device == graph.CPU {
			lacking = "the instruction set " + model.Machine().ISA
		}
	} else if j.context.target == profiles.ONNX && j.Precision != formats.Float32 {
		lacking = "target " + string(profiles.ONNX)
	}
	if lacking != "" {
		notices = []string{fmt.Sprintf("%s is not known to have %v, so the plan is in float32", lacking, j.Precision)}
		j.Precision = formats.Float32
	}
	if planned == formats.Float16 && device != graph.CPU {
		j.Precision = formats.Float16
	}
	return notices, nil
}

// toFloat16 has every node that the device can run in float16 do so. Ports keep their types,
// and so do the operands of nodes that stay on the CPU. The conversions are TypeCvt nodes, named
// as in conv1@float32, which the device runs as it does any other.
func toFloat16(g *graph.Graph, device graph.Device, o Options) error {
	if o.Table != nil {
		o.Costs = anyKernel(func(profiles.Site) {}) // its rows are for the graph that results
	}
	h := float16Rewriter{g: g, device: device, costs: o.Costs, names: namesIn(g), halved: map[*graph.Value]bool{}, converted: map[*graph.Value]*graph.Value{}}
	nodes := g.Nodes
	g.Nodes = nil
	for _, n := range nodes {
		h.visit(n)
		g.Nodes = append(g.Nodes, n)
	}
	for i, port := range g.Outputs {
		if h.halved[port.Value] {
			g.Outputs[i].Value = h.convert(port.Value)
		}
	}
	g.Prune()
	return g.Verify()
}

type float16Rewriter struct {
	g      *graph.Graph
	device graph.Device
	costs  profiles.CostModel
	names  unique.Names
	// halved holds the values that were float32 and are now float16.
	halved map[*graph.Value]bool
	// converted holds each value's copy in the other of the two types.
	converted map[*graph.Value]*graph.Value
}

func (h *float16Rewriter) visit(n *graph.Node) {
	_, warps := n.Op.(opr.WarpPerspective)
	mayHalve := func(i int) bool { return !warps || i == 0 } // a matrix needs all its digits
	in := graph.Types(n.Inputs)
	for i := range in {
		if in[i].DType == formats.Float32 && mayHalve(i) {
			in[i].DType = formats.Float16
		} else if h.halved[n.Inputs[i]] && !mayHalve(i) {
			in[i].DType = formats.Float32
		}
	}
	halves := false
	if out, ok := h.onDevice(n, in); ok {
		for i, v := range n.Outputs {
			if v.DType != out[i].DType {
				v.DType, h.halved[v], halves = out[i].DType, true, true
			}
		}
	}
	if !halves {
		// Its results are not floats, or not of its inputs' type. It takes what comes if it can.
		if _, ok := h.onDevice(n, graph.Types(n.Inputs)); ok {
			return
		}
	}
	for i, v := range n.Inputs {
		if halves && v.DType != in[i].DType || !halves && h.halved[v] {
			n.Inputs[i] = h.convert(v)
		}
	}
}

// onDevice returns n's outputs for those inputs, or false if the device has no kernel for them.
func (h *float16Rewriter) onDevice(n *graph.Node, in []graph.Type) ([]graph.Type, bool) {
	out, err := n.Op.Infer(slices.Clone(in))
	if err != nil || n.IsDynamic() {
		return nil, false
	}
	for i, t := range out {
		out[i] = t.In(formats.NCHW)
	}
	return out, runsRowMajor(h.costs, h.device, n, in, out)
}

// convert returns v in the other type. It stores a constant anew, and makes one conversion of two.
func (h *float16Rewriter) convert(v *graph.Value) *graph.Value {
	if h.converted[v] != nil {
		return h.converted[v]
	}
	t := v.Type
	t.DType = formats.Float16
	if h.halved[v] {
		t.DType = formats.Float32
	}
	n := &graph.Node{Op: opr.TypeCvt{Output: t.Encoding}, Inputs: []*graph.Value{v}}
	if v.Producer != nil && !h.halved[v] {
		switch op := v.Producer.Op.(type) {
		case opr.Constant:
			value := graph.NewTensor(t)
			value.SetFloat64s(op.Value.Float64s())
			n.Op, n.Inputs = opr.Constant{Value: value}, nil
		case opr.TypeCvt:
			source := v.Producer.Inputs[0]
			if source.DType == formats.Float16 {
				return source
			}
			if source.IsQuantized() || source.DType.IsByte() {
				n.Inputs[0] = source
			}
		}
	}
	n.Name = h.names.Fresh(v.Name + "@" + t.DType.String())
	n.Outputs = []*graph.Value{{Name: n.Name, Type: t, Producer: n, Device: graph.CPU}}
	h.g.Nodes, h.converted[v] = append(h.g.Nodes, n), n.Outputs[0]
	return n.Outputs[0]
}
