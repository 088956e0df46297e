package gputest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

var mmaKinds = []kind{
	{name: "pointwise", draw: func(m Maker) (graph.Op, []graph.Type) {
		return m.convolution(opr.Square(1, pick(m, 1, 1, 2), 0), 1, pick(m, m.channels(), 64, 136, 300), pick(m, m.channels(), 136))
	}},
	{name: "3x3 convolution", draw: func(m Maker) (graph.Op, []graph.Type) {
		return m.convolution(opr.Square(3, pick(m, 1, 2), 1), 1, pick(m, 16, 32, 48, 64), m.channels())
	}},
	{name: "convolution", draw: func(m Maker) (graph.Op, []graph.Type) {
		return m.convolution(m.window(), 1, pick(m, 1, 3, 3, 6, 8, 12, 21), m.channels())
	}},
	{name: "transposed convolution", draw: func(m Maker) (graph.Op, []graph.Type) {
		w := m.window()
		w.Stride[m.IntN(2)] = 1 // each phase is a kernel to compile
		return m.transposed(w, 1, pick(m, 3, 8, 32), pick(m, 3, 8, 20))
	}},
	{name: "matrix product", floats: true, draw: func(m Maker) (graph.Op, []graph.Type) {
		depth := pick(m, m.channels(), 136)
		return alone(opr.MatMul{}, m.Tensor(pick(m, 1, 2), 2, m.channels(), depth), m.Tensor(pick(m, 1, 2), depth, m.channels()))
	}},
}

// MMARound is the number of cases in which each kind of operator comes up once on tensor cores.
var MMARound = len(mmaKinds)

// MMAConformance is Conformance for the tensor-core kernels of a capability. In 24 rounds, each kind
// of convolution meets every format in every element type.
func MMAConformance(t testing.TB, capability catalog.Capability, count int) (cases []Case) {
	t.Helper()
	seed, count := asked(count, MMARound)
	for i := range count {
		k, round := mmaKinds[i%MMARound], i/MMARound+int(capability)
		m := Maker{rand.New(rand.NewPCG(seed+uint64(capability), uint64(i))), dtypes[(round+round/12+i%MMARound)%len(dtypes)]}
		if k.floats && m.DType.IsByte() {
			m.DType = pick(m, formats.Float32, formats.Float16)
		}
		if m.DType == formats.Float32 && capability < catalog.Ampere {
			m.DType = formats.Float16
		}
		f := formats.Plain(gpuFormats[(round+i%MMARound)%len(gpuFormats)])
		if k.floats { // a MatMul takes no blocks
			f = formats.Plain(formats.NCHW)
		} else if m.IntN(4) == 0 {
			f.Out = pick(m, gpuFormats...)
		}
		op, in := k.draw(m)
		c := NewCase(t, m.Rand, fmt.Sprintf("%d, %s", i, k.name), op, f, in...)
		c.Inside = m.IntN(4) == 0
		tasks := new(Arena).Place(c).Tasks
		for tries := 0; c.Kernel == ""; tries++ {
			kernel := m.mmaKernel()
			if kernel.Fits(capability, tasks) {
				c.Kernel = kernel.String()
			} else if tries > 1000 {
				t.Fatalf("%v: no tensor-core kernel fits", c)
			}
		}
		cases = append(cases, c)
	}
	return cases
}

// mmaKernel draws from all the settings that a name can have, of which the analytic model offers few.
func (m Maker) mmaKernel() catalog.Kernel {
	return catalog.Kernel{Family: catalog.MMA, DType: m.DType, TF32: m.DType == formats.Float32, API: catalog.CUDA, Knobs: catalog.Knobs{
		Channels: pick(m, 16, 32, 32, 64, 64, 128, 256), Columns: pick(m, 16, 32, 32, 64, 64, 128, 256), Rows: 1, Slices: pick(m, 1, 1, 2, 4, 8),
		Depth: pick(m, 32, 64, 64, 128, 256), Stages: pick(m, 2, 3, 4, 6), Warps: pick(m, 2, 4, 4, 8),
	}}
}

// MMALayers returns layers like those of real networks, at a batch size, in a format and in some
// element types. Each comes with every tensor-core kernel that a GPU's analytic model offers it, the cheapest first.
func MMALayers(t testing.TB, gpu string, batch int, f formats.Format, types ...formats.DType) (offers [][]Case) {
	t.Helper()
	analytic := analyticOf(t, profiles.Machine{Target: profiles.CUDA, GPU: gpu})
	for _, dtype := range types {
		m := Maker{rand.New(rand.NewPCG(1, 1)), dtype}
		add := func(name string, op graph.Op, format formats.OprFormat, in ...graph.Type) {
			c := NewCase(t, m.Rand, name, op, format, in...)
			cases := slices.DeleteFunc(Offered(analytic, graph.CUDA, c), func(c Case) bool { return !strings.HasPrefix(c.Kernel, "mma/") })
			if len(cases) > 0 {
				offers = append(offers, cases)
			}
		}
		conv := func(w opr.Window, inputs, outputs int, post ...opr.PostOp) graph.Op {
			c := m.Conv(w, 1, inputs, outputs, dtype == formats.Uint8)
			c.Post = append(post, opr.Activation(opr.ReLU))
			return opr.ConvBias{Conv: c}
		}
		add("3x3 with a residual", conv(opr.Square(3, 1, 1), 128, 128, opr.PostOp{Mode: opr.Add, Input: 1}), formats.Plain(f),
			m.Tensor(batch, 128, 7, 7), m.Tensor(batch, 128, 7, 7))
		add("pointwise", conv(opr.Square(1, 2, 0), 256, 128), formats.Plain(f), m.Tensor(batch, 256, 14, 14))
		add("stem", conv(opr.Square(7, 2, 3), 3, 64), formats.OprFormat{In: formats.NCHW, Out: f}, m.Tensor(batch, 3, 32, 32))
		if dtype.IsFloat() && f == formats.NCHW {
			add("matrix product", opr.MatMul{}, formats.Plain(f), m.Tensor(batch, 96, 320), m.Tensor(batch, 320, 128))
		}
	}
	return offers
}

// MMATiles returns each tensor-core kernel that a GPU is offered, on one of the MMALayers in NHWC.
// A short run has only the first.
func MMATiles(t testing.TB, gpu string) (cases []Case) {
	t.Helper()
	if !Exhaustive() {
		return MMALayers(t, gpu, 1, formats.NHWC, formats.Float16)[0][:1]
	}
	named := map[string]bool{}
	layers := MMALayers(t, gpu, 1, formats.NHWC, dtypes...)
	for _, shares := range []int{2, 1} { // a share of each layer's offers, and then what is left
		for i, offers := range layers {
			for _, c := range Share(offers, i%shares, shares) {
				if (!named[c.Kernel] || everyVariant() && shares == 2) && c.Node.Inputs[0].Format == formats.NHWC {
					named[c.Kernel], cases = true, append(cases, c)
				}
			}
		}
	}
	return cases
}

// MMAFormats returns the default tensor-core kernel of a share of the MMALayers in each format.
func MMAFormats(t testing.TB, gpu string) (cases []Case) {
	t.Helper()
	for i, f := range gpuFormats {
		for _, offers := range Share(MMALayers(t, gpu, 2, f, dtypes...), i%3, 3) {
			if !everyVariant() {
				offers = offers[:1]
			}
			cases = append(cases, offers...)
		}
	}
	return cases
}
