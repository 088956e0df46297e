package gputest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

// pairing is anyKnobs for which any kernel but those of a pair is dear.
type pairing struct{ anyKnobs }

func (p pairing) Kernel(s profiles.Site) (profiles.Kernel, bool) {
	k, ok := p.anyKnobs.Kernel(s)
	k.Cost = 1
	_, moves := s.Op.(opr.Relayout)
	if !moves && !s.FusedIn && !s.FusedOut && !s.SummedIn && !s.SummedOut {
		k.Cost = 1000
	} else if !moves && s.Format.IsHybrid() && p.seed%3 > 0 { // or else it would always read the port's format
		k.Cost = 10
	}
	return k, ok
}

// Pairs runs so many random depthwise convolutions on the registered CUDA back end, each in one kernel
// with the node after it: in share a pointwise convolution, and the average of a squeeze-and-excite block.
func Pairs(t *testing.T, machine profiles.Machine, count int) {
	seed, count := asked(count, 2)
	for i := range count {
		m := Maker{rand.New(rand.NewPCG(seed, uint64(i))), dtypes[i/2%len(dtypes)]}
		t.Run(fmt.Sprint(i, m.DType), func(t *testing.T) { runPair(t, machine, m, i%2 == 1) })
	}
}

// pair returns a graph, and the variant that its depthwise kernel should have.
func (m Maker) pair(t *testing.T, summed bool) (g *graph.Graph, variant string) {
	g = new(graph.Graph)
	add := func(name string, op graph.Op, first *graph.Value, types []graph.Type) *graph.Value {
		in := []*graph.Value{first}
		for i, operand := range types[1:] {
			in = append(in, g.AddInput(fmt.Sprint(name, i), operand))
		}
		n, err := g.Add(name, op, in...)
		must(t, err)
		return n.Outputs[0]
	}
	channels, w := pick(m, 8, 20, 24, 72, 136), m.window()
	if !summed {
		w = opr.Square(pick(m, 3, 3, 2), pick(m, 1, 2), pick(m, 1, 1, 0))
	}
	op, in := m.convolution(w, channels, channels, channels)
	x := add("depthwise", op, g.AddInput("x", in[0]), in)
	if summed {
		g.AddOutput(add("mean", opr.Pooling{Mode: opr.AveragePool, Global: true, Output: m.requantized()}, x, in[:1]))
		g.AddOutput(x)
		return g, "-sum"
	}
	op, in = m.chained(opr.ConvBias{Conv: m.Conv(opr.Square(1, 1, 0), 1, channels, m.channels(), pick(m, true, false))}, x.Type)
	g.AddOutput(add("pointwise", op, x, in))
	return g, "-fused"
}

func runPair(t *testing.T, machine profiles.Machine, m Maker, summed bool) {
	g, variant := m.pair(t, summed)
	g = plan(t, g, machine, gopt.Options{
		Costs: pairing{anyKnobs{analyticOf(t, machine), m.Uint64()}}, Prefer: pick(m, "", "", formats.NCHW32, formats.NCHW64), KeepOperators: true,
	})
	at := slices.IndexFunc(g.Nodes, func(n *graph.Node) bool { return n.Name == "depthwise" })
	pair := g.Nodes[at].Plan.Kernel + " and " + g.Nodes[at+1].Plan.Kernel
	if !strings.HasSuffix(g.Nodes[at].Plan.Kernel, variant) || !profiles.SiteOf(g.Nodes[at+1]).SummedIn && !profiles.SiteOf(g.Nodes[at+1]).FusedIn {
		t.Fatalf("the plan has %s", pair)
	}
	t.Log(pair, g.Nodes[at].Plan.Format)
	inputs := map[string]*graph.Tensor{}
	for _, port := range g.Inputs {
		inputs[port.Name] = noise(m.Rand, port.Value.Type)
	}
	got, want := runTwice(t, g, inputs)
	for i, port := range g.Outputs {
		must(t, compare(got[i], want[port.Name]))
	}
}

// PairedLayers returns the depthwise convolution of a MobileNet, paired with the node after it by the
// kernels that a GPU's analytic model offers. Each setting of the knobs comes once, in one element type after another.
func PairedLayers(t testing.TB, gpu string) (cases []Case) {
	t.Helper()
	analytic := analyticOf(t, profiles.Machine{Target: profiles.CUDA, GPU: gpu})
	for share, dtype := range dtypes {
		m := Maker{rand.New(rand.NewPCG(1, 1)), dtype}
		offered := func(op graph.Op, x graph.Type, mark func(*profiles.Site)) (cases []Case) {
			c := NewCase(t, m.Rand, op.Kind(), op, formats.Plain(formats.NHWC), x)
			site := profiles.SiteOf(c.Node)
			site.From, site.Device, site.Precision = graph.CUDA, graph.CUDA, formats.TF32
			mark(&site)
			for _, k := range analytic.Kernels(site) {
				c.Kernel = k.Name
				cases = append(cases, c)
			}
			slices.SortFunc(cases, func(a, b Case) int { return strings.Compare(a.Kernel, b.Kernel) })
			return cases
		}
		conv := m.Conv(opr.Square(3, 1, 1), 144, 144, 144, dtype == formats.Uint8)
		conv.Post = []opr.PostOp{opr.Activation(opr.ReLU6)}
		depthwise, x := opr.Depthwise{Conv: conv}, m.Tensor(2, 144, 14, 14)
		fused := offered(depthwise, x, func(s *profiles.Site) { s.FusedOut = true })[0]
		y := fused.Node.Outputs[0].In(formats.NCHW)
		pointwise := opr.ConvBias{Conv: m.Conv(opr.Square(1, 1, 0), 1, 144, 64, false)}
		for _, next := range Share(offered(pointwise, y, func(s *profiles.Site) { s.FusedIn = true }), share, len(dtypes)) {
			fused.Next = &next
			cases = append(cases, fused)
		}
		mean := offered(opr.Pooling{Mode: opr.AveragePool, Global: true}, y, func(s *profiles.Site) { s.SummedIn = true })[0]
		for _, summed := range Share(offered(depthwise, x, func(s *profiles.Site) { s.SummedOut = true }), share, len(dtypes)) {
			summed.Next = &mean
			cases = append(cases, summed)
		}
	}
	return cases
}
