package engine

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/unplan"
	"github.com/layoutopt/layoutopt/opr"
)

// widenPorts puts a Cast behind each float16 input, and ahead of each float16 output.
func (r *request) widenPorts() error {
	g := r.graph
	isHalf := func(port graph.Port) bool { return port.Value.DType == formats.Float16 }
	if !r.Float32Ports || !slices.ContainsFunc(slices.Concat(g.Inputs, g.Outputs), isHalf) {
		return nil
	}
	unplan.Strip(g)
	taken := map[string]bool{}
	for _, port := range g.Inputs {
		taken[port.Value.Name] = true
	}
	for _, n := range g.Nodes {
		taken[n.Name] = true
		for _, v := range n.Outputs {
			taken[v.Name] = true
		}
	}
	unused := func(name string) string {
		for taken[name] {
			name += "'"
		}
		taken[name] = true
		return name
	}

	body := g.Nodes
	g.Nodes = nil
	for i, port := range g.Inputs {
		if isHalf(port) {
			half := port.Value
			wide := new(*half)
			wide.DType, half.Name = formats.Float32, unused(half.Name+"/float16")
			half.Producer = &graph.Node{Name: half.Name, Op: opr.Cast{DType: formats.Float16}, Inputs: []*graph.Value{wide}, Outputs: []*graph.Value{half}}
			g.Inputs[i].Value, g.Nodes = wide, append(g.Nodes, half.Producer)
		}
	}
	g.Nodes = append(g.Nodes, body...)
	for i, port := range g.Outputs {
		if isHalf(port) {
			cast, err := g.Add(unused(port.Name+"/float32"), opr.Cast{DType: formats.Float32}, port.Value)
			if err != nil {
				return err
			}
			g.Outputs[i].Value = cast.Outputs[0]
		}
	}
	return nil
}
