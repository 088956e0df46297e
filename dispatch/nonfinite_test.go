package dispatch

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

// TestNaNReachesWhatItShould holds kernels to the reference on inputs with a few NaNs: none may
// be dropped by a maximum, or cross to another group or from beyond an edge.
func TestNaNReachesWhatItShould(t *testing.T) {
	grouped := func(d *draw) graph.Op {
		groups, inputs, outputs := 2+d.IntN(6), oneOf(d, 2, 3, 4, 8, 16, 24), oneOf(d, 1, 3, 4, 8, 16, 24)
		d.image(groups * inputs)
		w := opr.Square(oneOf(d, 1, 3), 1+d.IntN(2), d.IntN(2))
		if d.IntN(4) == 0 {
			return opr.ConvolutionBackwardData{Conv: d.filter(w, groups, groups*outputs, groups*inputs, outputs)}
		}
		return opr.ConvBias{Conv: d.filter(w, groups, groups*outputs, groups*outputs, inputs)}
	}
	extreme := func(d *draw) graph.Op {
		return opr.Reduce{Mode: oneOf(d, opr.ReduceMax, opr.ReduceMin), Axes: []int{d.IntN(len(d.tensor()))}}
	}
	softmax := func(d *draw) graph.Op { return opr.Softmax{Axis: d.IntN(len(d.tensor()))} }
	makers := []func(d *draw) graph.Op{grouped, cases["pool"], cases["depthwise"], cases["gridsample"], cases["warp"], extreme, softmax}
	forEachMachine(t, func(t *testing.T, m machine) {
		catalogue := m.catalogue(t)
		for seed := range uint64(m.rounds(24 * len(makers))) {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				d := &draw{Rand: rand.New(rand.NewPCG(seed, uint64(len(m.isa))))}
				op := d.valid(t, makers[int(seed)%len(makers)])
				values := d.inputs[0].Float64s()
				for range 3 {
					values[d.IntN(len(values))] = math.NaN()
				}
				values[0] = oneOf(d, values[0], math.NaN())
				d.inputs[0].SetFloat64s(values)
				conform(t, m, catalogue, d, op)
			})
		}
	})
}

func TestWeightsThatPickGetThePlainKernel(t *testing.T) {
	const channels = 32
	d := &draw{Rand: rand.New(rand.NewPCG(1, 1))}
	d.input(graph.Encoding{}, 1, channels, 16, 16)
	weights := make([]float32, channels*channels*9)
	for output := range channels {
		weights[output*channels*9+d.IntN(channels*9)] = 0.3
	}
	op := opr.ConvBias{Conv: opr.Conv{Window: opr.Square(3, 1, 1), Groups: 1}}
	op.Weight = graph.TensorOf(weights, channels, channels, 3, 3)
	g, _, err := alone(op, d.inputs)
	if err != nil {
		t.Fatal(err)
	}
	plan(g, formats.Plain(formats.NHWC))
	if kernels := (machine{isa: "avx2"}).catalogue(t).Kernels(aloneSite(g.Nodes[0])); len(kernels) != 1 || !strings.HasPrefix(kernels[0].Name, "direct/") {
		t.Errorf("offered %v", kernels)
	}
}
