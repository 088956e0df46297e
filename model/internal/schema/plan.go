package schema

import (
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
)

// planKeys are those of a node that say what the optimizer chose.
var planKeys = []string{"format", "impl", "device", "to_device", "fused", "bfloat16", "cost_us", "weight_format"}

// nodePlan is a node's plan, with what follows from it for its outputs.
type nodePlan struct {
	graph.Plan
	// toDevice is where the outputs lie: the node's own device, unless it is a transfer.
	toDevice        graph.Device
	fused, bfloat16 bool
}

func errNoTarget(key string) error {
	return fmt.Errorf("%q is part of a saved plan, but the model has no target", key)
}

func parseDevice(it *item) graph.Device {
	return anyCase(it.string(), graph.CPU, graph.CUDA, graph.OpenCL)
}

func readPlan(r *record, planned bool) nodePlan {
	p := nodePlan{Plan: graph.Plan{Device: graph.CPU}}
	if !planned {
		for _, key := range planKeys {
			it := r.peek(key)
			if it != nil {
				it.fail("%w", errNoTarget(key))
			}
		}
		return p
	}
	r.require("format")
	r.read("format", func(it *item) { p.Format = bail.Must(formats.ParseOprFormat(it.string())) })
	r.read("impl", func(it *item) { p.Kernel = it.string() })
	r.read("device", func(it *item) { p.Device = parseDevice(it) })
	p.toDevice = p.Device
	r.read("to_device", func(it *item) { p.toDevice = parseDevice(it) })
	r.read("fused", func(it *item) { p.fused = it.bool() })
	r.read("bfloat16", func(it *item) { p.bfloat16 = it.bool() })
	r.read("cost_us", func(it *item) { p.Cost = it.float(64) })
	r.read("weight_format", func(it *item) { p.WeightFormat = parseFormat(it) })
	return p
}

func (p nodePlan) apply(n *graph.Node) {
	n.Plan = p.Plan
	_, outputs, ok := n.Formats(p.Format)
	if !ok {
		bail.Errorf("it cannot work in format %q", p.Format)
	}
	for i, v := range n.Outputs {
		v.Format, v.Device, v.Fused = outputs[i], p.toDevice, p.fused
		if p.bfloat16 && v.DType != formats.Float32 {
			bail.Errorf("its output is %v, and only float32 can be stored in bfloat16", v.DType)
		} else if p.bfloat16 {
			v.DType = formats.BFloat16
		}
	}
}

func (l *line) plan(n *graph.Node) {
	l.put("format", quote(n.Plan.Format.String()))
	if n.Plan.Kernel != "" {
		l.put("impl", quote(n.Plan.Kernel))
	}
	if n.Plan.WeightFormat != "" {
		l.put("weight_format", quote(string(n.Plan.WeightFormat)))
	}
	l.put("device", quote(string(n.Plan.Device)))
	if len(n.Outputs) > 0 && n.Outputs[0].Device != n.Plan.Device {
		l.put("to_device", quote(string(n.Outputs[0].Device)))
	}
	if slices.ContainsFunc(n.Outputs, func(v *graph.Value) bool { return v.Fused }) {
		l.put("fused", "true")
	}
	if slices.ContainsFunc(n.Outputs, func(v *graph.Value) bool { return v.DType == formats.BFloat16 }) {
		l.put("bfloat16", "true")
	}
	if n.Plan.Cost != 0 {
		l.put("cost_us", formatFloat(n.Plan.Cost, 64))
	}
}
