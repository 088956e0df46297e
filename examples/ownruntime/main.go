// Ownruntime plans a graph for a runtime that layoutopt has never heard of. It brings its own
// operator, format, context and costs, and links none of layoutopt's kernels.
package main

import (
	"errors"
	"fmt"
	"log"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

// tiled is the runtime's own format. The name defines it: H, W, N, then channels in blocks of 16.
const tiled formats.Format = "HWNC16"

// Blur is the runtime's own operator.
type Blur struct{ Radius int }

// Kind implements graph.Op.
func (Blur) Kind() string { return "Blur" }

// Infer implements graph.Op.
func (Blur) Infer(in []graph.Type) ([]graph.Type, error) {
	if len(in) != 1 || len(in[0].Shape) != 4 {
		return nil, errors.New("it takes one image")
	}
	return in, nil
}

// Layout implements graph.LayoutRule. Blur can read any format, but writes only whole blocks.
func (Blur) Layout(f formats.OprFormat, _, out []graph.Type) (inputs, outputs []formats.Format, ok bool) {
	return []formats.Format{f.In}, []formats.Format{f.Out}, out[0].Shape[formats.C]%f.Out.Block() == 0
}

// costs knows the runtime's kernels, and how many bytes each writes in a microsecond.
type costs struct{}

// Kernel implements profiles.CostModel.
func (costs) Kernel(s profiles.Site) (profiles.Kernel, bool) {
	kernel := func(name string, speed float64) (profiles.Kernel, bool) {
		return profiles.Kernel{Name: name, Cost: float64(s.Out[0].Bytes()) / speed}, true
	}
	switch {
	case s.FusedIn || s.FusedOut:
		return profiles.Kernel{}, false
	case s.Op.Kind() == graph.RelayoutKind:
		return kernel("copy", 4000)
	case s.Format == formats.Plain(tiled):
		return kernel("vector", 8000)
	case s.Format == formats.Plain(formats.NCHW):
		return kernel("scalar", 1000)
	case s.Format.Out == tiled:
		return kernel("gather", 3200)
	default:
		return profiles.Kernel{}, false
	}
}

func network() (*graph.Graph, error) {
	g := &graph.Graph{}
	x := g.AddInput("image", graph.Float32(1, 32, 50, 50))
	for _, layer := range []struct {
		name string
		op   graph.Op
	}{
		{"smooth", Blur{Radius: 2}},
		{"shrink", opr.Pooling{Mode: opr.MaxPool, Window: opr.Square(2, 2, 0)}},
		{"soften", Blur{Radius: 1}},
		{"scores", opr.Softmax{Axis: formats.C}},
	} {
		n, err := g.Add(layer.name, layer.op, x)
		if err != nil {
			return nil, err
		}
		x = n.Outputs[0]
	}
	g.AddOutput(x)
	return g, nil
}

func plan() (*gopt.Result, error) {
	g, err := network()
	if err != nil {
		return nil, err
	}
	c, err := gopt.NewCustomContext("dsp", graph.CPU, formats.NCHW)
	if err != nil {
		return nil, err
	}
	// Softmax is not listed, so it stays in the base format.
	for _, kind := range []string{"Blur", "Pooling"} {
		if err := c.AddOprConfig(kind, formats.Plain(tiled)); err != nil {
			return nil, err
		}
	}
	return gopt.Optimize(g, c, gopt.Options{Costs: costs{}, KeepOperators: true})
}

func main() {
	r, err := plan()
	if err != nil {
		log.Fatal(err)
	}
	for _, n := range r.Graph.Nodes {
		fmt.Printf("%-12s %-9s %-12v %-7s %3.0f us\n", n.Name, n.Op.Kind(), n.Plan.Format, n.Plan.Kernel, n.Plan.Cost)
	}
	fmt.Printf("%.0f us, against %.0f us in %s; proven optimal: %v\n", r.Cost, r.BaseCost, r.Base, r.Optimal)
}
