package dispatch

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

// inBFloat16 has a planned graph's one node read its first inputs in bfloat16, and perhaps the others,
// and perhaps write it.
func inBFloat16(d *draw, g *graph.Graph, inputs int) {
	n := g.Nodes[0]
	convert := func(v *graph.Value, to formats.DType) *graph.Value {
		t := v.Type
		t.DType = to
		c := &graph.Node{Name: v.Name + "@", Op: opr.Relayout{}, Inputs: []*graph.Value{v}, Plan: n.Plan}
		c.Plan.Format = formats.Plain(v.Format)
		c.Outputs, c.Plan.Kernel = []*graph.Value{{Name: c.Name, Type: t, Producer: c, Device: v.Device}}, "map/f32/go"
		g.Nodes = append(g.Nodes, c)
		return c.Outputs[0]
	}
	g.Nodes = nil
	for i, v := range n.Inputs {
		if i < inputs || d.coin() {
			n.Inputs[i] = convert(v, formats.BFloat16)
		}
	}
	if g.Nodes = append(g.Nodes, n); d.coin() {
		n.Outputs[0].DType = formats.BFloat16
		g.Outputs[0].Value = convert(n.Outputs[0], formats.Float32)
	}
}

// TestAttentionInBFloat16 allows for what that kernel alone rounds: the softmax's weights, to 8 bits.
func TestAttentionInBFloat16(t *testing.T) {
	forEachMachine(t, func(t *testing.T, m machine) {
		catalogue, generated := m.catalogue(t), 0
		for seed := 0; seed < m.rounds(160) && m.isa.Traits().BFloat16; seed++ {
			d := &draw{Rand: rand.New(rand.NewPCG(uint64(seed), 0)), thin: seed%4 == 3}
			g, inputs, err := alone(d.valid(t, (*draw).attention), d.inputs)
			if err != nil {
				t.Fatal(err)
			}
			n, largest := g.Nodes[0], 0.0
			for _, v := range d.inputs[2].Float64s() {
				largest = max(largest, math.Abs(v))
			}
			plan(g, formats.Plain(formats.NCHW))
			if inBFloat16(d, g, 3); n.Outputs[0].DType == formats.BFloat16 {
				largest *= 3
			}
			want, err := g.Eval(t.Context(), inputs, nil)
			if err != nil {
				t.Fatal(err)
			}
			kernels := catalogue.Kernels(aloneSite(n))
			for _, k := range append(kernels, catalogue.Variants(aloneSite(n), kernels[0].Name)...) {
				if n.Plan.Kernel = k.Name; !strings.HasSuffix(k.Name, "/go") {
					generated++
				}
				got, err := runGuarded(t, g, m.options(d.Rand), inputs, d.coin(), nil)
				if err != nil {
					t.Fatal(err)
				}
				for i, b := range want["y"].Float64s() {
					if a := float64(graph.Elements[float32](got[0])[i]); !(math.Abs(a-b) <= largest/240) && !(math.IsNaN(a) && math.IsNaN(b)) {
						t.Fatalf("seed %d: %s on %v: element %d is %v, want %v", seed, k.Name, graph.Types(n.Inputs), i, a, b)
					}
				}
			}
		}
		if m.isa.Traits().BFloat16 && generated < m.rounds(160)/4 {
			t.Errorf("only %d generated kernels ran", generated)
		}
	})
}
