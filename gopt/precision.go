package gopt

import (
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

// applyPrecision has every node that the device can run in float16 do so. Ports keep their types,
// and so do the operands of nodes that stay on the CPU. The conversions are TypeCvt nodes, named
// as in conv1@float32, which the device runs as it does any other.
func applyPrecision(g *graph.Graph, device graph.Device, o Options) error {
	if o.Precision == formats.BFloat16 { // which the solver applies
		if device != graph.CPU || o.Table != nil {
			return fmt.Errorf("precision %v needs a CPU target and its built-in kernels", o.Precision)
		}
		return nil
	}
	if o.Table != nil {
		o.Costs = anyKernel(func(profiles.Site) {}) // its rows are for the graph that results
	}
	switch {
	case o.Precision == formats.Float32:
		return nil
	case o.Precision != formats.Float16:
		return fmt.Errorf("precision %v is none of %v, %v and %v", o.Precision, formats.Float32, formats.Float16, formats.BFloat16)
	case device == graph.CPU:
		return fmt.Errorf("precision %v needs a GPU target", o.Precision)
	}
	h := halver{g: g, device: device, costs: o.Costs, names: namesIn(g), halved: map[*graph.Value]bool{}, twins: map[*graph.Value]*graph.Value{}}
	nodes := g.Nodes
	g.Nodes = nil
	for _, n := range nodes {
		h.visit(n)
		g.Nodes = append(g.Nodes, n)
	}
	for i, port := range g.Outputs {
		if h.halved[port.Value] {
			g.Outputs[i].Value = h.twin(port.Value)
		}
	}
	g.Prune()
	return g.Verify()
}

func plannedInHalves(g *graph.Graph, device graph.Device) bool {
	return device != graph.CPU && slices.ContainsFunc(g.Nodes, func(n *graph.Node) bool {
		return slices.ContainsFunc(n.Outputs, func(v *graph.Value) bool { return v.Device == device && v.DType == formats.Float16 })
	})
}

type halver struct {
	g      *graph.Graph
	device graph.Device
	costs  profiles.CostModel
	names  nameSet
	// halved holds the values that were float32 and are now float16.
	halved map[*graph.Value]bool
	// twins holds each value's copy in the other of the two types.
	twins map[*graph.Value]*graph.Value
}

func (h *halver) visit(n *graph.Node) {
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
			n.Inputs[i] = h.twin(v)
		}
	}
}

// onDevice returns n's outputs for those inputs, or false if the device has no kernel for them.
func (h *halver) onDevice(n *graph.Node, in []graph.Type) ([]graph.Type, bool) {
	out, err := n.Op.Infer(slices.Clone(in))
	if err != nil || n.IsDynamic() {
		return nil, false
	}
	for i, t := range out {
		out[i] = t.In(formats.NCHW)
	}
	return out, runsRowMajor(h.costs, h.device, n, in, out)
}

// twin returns v in the other type. It stores a constant anew, and makes one conversion of two.
func (h *halver) twin(v *graph.Value) *graph.Value {
	if h.twins[v] != nil {
		return h.twins[v]
	}
	t := v.Type
	if t.DType = formats.Float16; h.halved[v] {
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
			if source := v.Producer.Inputs[0]; source.DType == formats.Float16 {
				return source
			} else if source.IsQuantized() || source.DType.IsByte() {
				n.Inputs[0] = source
			}
		}
	}
	n.Name = h.names.fresh(v.Name + "@" + t.DType.String())
	n.Outputs = []*graph.Value{{Name: n.Name, Type: t, Producer: n, Device: graph.CPU}}
	h.g.Nodes, h.twins[v] = append(h.g.Nodes, n), n.Outputs[0]
	return n.Outputs[0]
}
