package dispatch

import (
	"math/rand/v2"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

// TestFusedBytesAreExact fuses a quantized convolution into a depthwise, to which it may hand
// its results as floats, and wants the very bytes that storing them would give.
func TestFusedBytesAreExact(t *testing.T) {
	forEachMachine(t, func(t *testing.T, m machine) {
		catalogue, ran, rounds := m.catalogue(t), 0, m.rounds(160)
		for seed := range uint64(rounds) {
			d := &draw{Rand: rand.New(rand.NewPCG(seed, 1)), quantized: true}
			g, inputs, _ := alone(cases[oneOf(d, "pointwise", "3x3", "depthwise 3x3", "backward", "rescaling")](d), d.inputs)
			if g == nil || !g.Nodes[0].Outputs[0].IsQuantized() {
				continue
			}
			between := g.Nodes[0].Outputs[0]
			channels := between.Shape[formats.C]
			last, err := g.Add("z", opr.Depthwise{Conv: d.filter(opr.Square(oneOf(d, 3, 5), 1+d.IntN(2), 2), channels, channels, channels, 1)}, between)
			if err != nil {
				t.Fatal(err)
			}
			g.Outputs[0].Value = last.Outputs[0]
			want, err := g.Eval(t.Context(), inputs, nil)
			if err != nil {
				t.Fatal(err)
			}
			if !plan(g, formats.Plain(oneOf(d, formats.NHWC, formats.NCHW4, formats.NCHW8, formats.NCHW16))) {
				continue
			}
			for _, n := range g.Nodes {
				n.Plan.Kernel = oneOf(d, catalogue.Kernels(profiles.SiteOf(n))...).Name
			}
			between.Fused = true
			got, err := runGuarded(t, g, m.options(d.Rand), inputs, d.coin(), nil)
			if err == nil {
				err = differ(got[0], want["y"], 0, 0)
			}
			ran++
			if err != nil {
				t.Fatalf("seed %d: %s into %s on %v: %v", seed, g.Nodes[0].Plan.Kernel, last.Plan.Kernel, between.Type, err)
			}
		}
		if ran < rounds/4 {
			t.Errorf("only %d of %d draws ran", ran, rounds)
		}
	})
}
