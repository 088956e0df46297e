package gputest

import (
	"math/rand/v2"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

// Layers returns layers like those of real networks in some formats and each element type,
// once for every kernel that a machine's analytic model offers them, the default first.
func Layers(t testing.TB, machine profiles.Machine, in ...formats.Format) (offers [][]Case) {
	t.Helper()
	analytic := analyticOf(t, machine)
	for _, f := range in {
		for _, dtype := range dtypes {
			for _, c := range layers(t, Maker{rand.New(rand.NewPCG(1, 1)), dtype}, f) {
				offers = append(offers, Offered(analytic, machine.Target.Device(), c))
			}
		}
	}
	return offers
}

func analyticOf(t testing.TB, machine profiles.Machine) *profiles.AnalyticModel {
	t.Helper()
	analytic, err := profiles.Analytic(machine)
	must(t, err)
	return analytic
}

// Offered returns a case with each kernel that an analytic model has for it, the default first.
func Offered(analytic *profiles.AnalyticModel, d graph.Device, c Case) (cases []Case) {
	site := profiles.SiteOf(c.Node)
	site.From, site.Device, site.Precision = d, d, formats.TF32
	for _, k := range analytic.Kernels(site) {
		c.Kernel = k.Name
		if k.Name != profiles.View {
			cases = append(cases, c)
		}
	}
	return cases
}

func layers(t testing.TB, m Maker, f formats.Format) (cases []Case) {
	add := func(name string, op graph.Op, format formats.OprFormat, in ...graph.Type) {
		cases = append(cases, NewCase(t, m.Rand, name, op, format, in...))
	}
	conv := func(w opr.Window, groups, inputs, outputs int) opr.Conv {
		c := m.Conv(w, groups, inputs, outputs, m.DType == formats.Uint8)
		c.Post = []opr.PostOp{opr.Activation(opr.ReLU6)}
		return c
	}
	x, plain := m.Tensor(2, 64, 16, 16), formats.Plain(f)
	add("depthwise 3x3", opr.Depthwise{Conv: conv(opr.Square(3, 1, 1), 64, 64, 64)}, plain, x)
	add("depthwise 3x3, stride 2", opr.Depthwise{Conv: conv(opr.Square(3, 2, 1), 64, 64, 64)}, plain, x)
	add("depthwise 5x5", opr.Depthwise{Conv: conv(opr.Square(5, 1, 2), 64, 64, 64)}, plain, x)
	add("depthwise backward", opr.ConvolutionBackwardData{Conv: conv(opr.Square(3, 2, 1), 64, 64, 64), OutputPad: [2]int{1, 1}}, plain, x)
	add("pointwise", opr.ConvBias{Conv: conv(opr.Square(1, 1, 0), 1, 64, 128)}, plain, x)
	add("stem", opr.ConvBias{Conv: conv(opr.Square(3, 2, 1), 1, 3, 32)}, formats.OprFormat{In: formats.NCHW, Out: f}, m.Tensor(2, 3, 16, 16))
	add("pooling", opr.Pooling{Mode: opr.MaxPool, Window: opr.Square(3, 2, 1)}, plain, x)
	add("global pooling", opr.Pooling{Mode: opr.AveragePool, Global: true}, plain, x)
	add("warp", opr.WarpPerspective{Size: [2]int{8, 8}, Border: opr.BorderReflect}, plain, x, graph.Float32(2, 3, 3))
	add("resize", opr.Resize{Mode: opr.Linear, Coordinates: opr.HalfPixel, Size: []int{2, 64, 20, 20}}, plain, x)
	add("residual", m.elementwise(opr.PostOp{Mode: opr.Add, Input: 1}), plain, x, m.Tensor(x.Shape...))
	add("pad", opr.Pad{Before: []int{0, 0, 1, 1}, After: []int{0, 0, 1, 1}, Border: opr.BorderConstant}, plain, x)
	add("relayout", opr.Relayout{}, formats.OprFormat{In: formats.NCHW, Out: f}, x)
	if m.DType.IsFloat() {
		add("softmax", opr.Softmax{Axis: 1}, plain, x)
		add("matrix product", opr.MatMul{}, plain, m.Tensor(40, 64), m.Tensor(64, 48))
	}
	return cases
}
