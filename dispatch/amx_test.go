package dispatch

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/opr"
)

// TestConvolutionsOnAMX draws enough pixels and channels for loops over blocks, panels and steps.
func TestConvolutionsOnAMX(t *testing.T) {
	forEachMachine(t, func(t *testing.T, m machine) {
		if !m.isa.Traits().AMX {
			return
		}
		catalogue, rounds, ran := m.catalogue(t), m.rounds(240), 0
		for seed := range rounds {
			d := &draw{Rand: rand.New(rand.NewPCG(uint64(seed), 0)), quantized: seed%2 == 0}
			g, inputs, err := alone(d.valid(t, (*draw).largerConv), d.inputs)
			if err != nil {
				t.Fatal(err)
			}
			n, out := g.Nodes[0], oneOf(d, formats.NHWC, formats.NHWC, formats.NCHW16, formats.NCHW64, formats.NCHW)
			if !plan(g, formats.OprFormat{In: oneOf(d, out, oneOf(d, testFormats...)), Out: out}) {
				plan(g, formats.Plain(out))
			}
			fraction := 3e-5
			if !d.quantized {
				inBFloat16(d, g, 1)
			}
			if n.Outputs[0].DType == formats.BFloat16 {
				fraction = 1.0 / 128
			}
			want, err := g.Eval(t.Context(), inputs, nil)
			if err != nil {
				t.Fatal(err)
			}
			for _, k := range catalogue.Kernels(aloneSite(n)) {
				if !strings.HasPrefix(k.Name, "amx/") {
					continue
				}
				n.Plan.Kernel, ran = oneOf(d, append(catalogue.Variants(aloneSite(n), k.Name), k, k)...).Name, ran+1
				got, err := runGuarded(t, g, m.options(d.Rand), inputs, d.coin(), nil)
				if err == nil {
					err = differ(got[0], want["y"], fraction, 0)
				}
				if err != nil {
					t.Fatalf("seed %d: %s in %v on %v: %v\n%+v", seed, n.Plan.Kernel, n.Plan.Format, graph.Types(n.Inputs), err, n.Op)
				}
			}
		}
		if ran < rounds/2 {
			t.Errorf("only %d of %d convolutions ran on AMX", ran, rounds)
		}
	})
}

// largerConv has float weights that bfloat16 holds exactly.
func (d *draw) largerConv() graph.Op {
	w := oneOf(d, opr.Square(1, 1, 0), opr.Square(1, 1, 0), opr.Square(3, 1, 1), d.window())
	inputs, outputs := oneOf(d, 3, 8, 20, 33, 64, 1024/(w.Kernel[0]*w.Kernel[1])), oneOf(d, 5, 16, 40, 64, 150)
	height := oneOf(d, 1, 4, 7, 11)
	d.input(d.encoding(), oneOf(d, 1, 1, 2), inputs, height, oneOf(d, 1, 7, 14, 17, 33, 150/height))
	c := opr.ConvBias{Conv: d.filter(w, 1, outputs, outputs, inputs)}
	c.Post = d.epilogue(c)
	weights := graph.Elements[float32](c.Weight)
	for i, w := range weights {
		weights[i] = raw.ToBFloat16(w).Float32()
	}
	return c
}
