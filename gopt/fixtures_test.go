package gopt_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

// net builds graphs on 1x8x4x4 images.
type net struct {
	graph.Graph
	tb testing.TB
}

func newNet(tb testing.TB) (*net, *graph.Value) {
	b := &net{tb: tb}
	return b, b.AddInput("x", graph.Type{Shape: formats.Shape{1, 8, 4, 4}})
}

func (b *net) add(name string, op graph.Op, inputs ...*graph.Value) *graph.Value {
	b.tb.Helper()
	n, err := b.Add(name, op, inputs...)
	if err != nil {
		b.tb.Fatal(err)
	}
	return n.Outputs[0]
}

func (b *net) returning(outputs ...*graph.Value) *graph.Graph {
	for _, v := range outputs {
		b.AddOutput(v)
	}
	return &b.Graph
}

func conv(out, in, kernel, groups int) opr.Conv {
	weight := graph.NewTensor(graph.Float32(out, in/groups, kernel, kernel))
	return opr.Conv{Window: opr.Square(kernel, 1, kernel/2), Filter: opr.Filter{Weight: weight}, Groups: groups}
}

var (
	pointwise = opr.ConvBias{Conv: conv(8, 8, 1, 1)}
	depthwise = opr.Depthwise{Conv: conv(8, 8, 3, 8)}
	residual  = depthwise.WithChain([]opr.PostOp{{Mode: opr.Add, Input: 1}})
	pooling   = opr.Pooling{Window: opr.Square(3, 1, 1), Mode: opr.MaxPool}
	softmax   = opr.Softmax{Axis: 1}
)

// prices is a cost model written out in full. Its keys read "ConvBias NCHW>NCHW8",
// "Depthwise NHWC cuda in out" or "Relayout NCHW cpu>cuda". Relayouts on one device
// that are not listed cost prices["Relayout"].
type prices map[string]float64

func (p prices) Kernel(s profiles.Site) (profiles.Kernel, bool) {
	key := fmt.Sprint(s.Op.Kind(), " ", s.Format)
	if s.From != s.Device {
		key += fmt.Sprintf(" %s>%s", s.From, s.Device)
	} else if s.Device != graph.CPU {
		key += " " + string(s.Device)
	}
	if s.FusedIn {
		key += " in"
	}
	if s.FusedOut {
		key += " out"
	}
	cost, ok := p[key]
	if !ok && s.From == s.Device && s.Op.Kind() == graph.RelayoutKind {
		cost, ok = p[graph.RelayoutKind]
	}
	return profiles.Kernel{Name: "k", Cost: cost}, ok
}

type costFunc func(profiles.Site) (profiles.Kernel, bool)

func (f costFunc) Kernel(s profiles.Site) (profiles.Kernel, bool) { return f(s) }

func contextOf(tb testing.TB, target profiles.Target) *gopt.LayoutTransformContext {
	tb.Helper()
	c, err := gopt.NewContext(target)
	if err != nil {
		tb.Fatal(err)
	}
	return c
}

// optimize also checks what must hold of every result.
func optimize(t *testing.T, g *graph.Graph, c *gopt.LayoutTransformContext, o gopt.Options) *gopt.Result {
	t.Helper()
	before := listing(g)
	r, err := gopt.Optimize(g, c, o)
	if err != nil {
		t.Fatal(err)
	}
	sameText(t, "the input graph", before, listing(g))
	if err := r.Graph.Verify(); err != nil {
		t.Fatal(err)
	}
	total, relayouts := 0.0, 0
	for _, n := range r.Graph.Nodes {
		total += math.Round(n.Plan.Cost * 1e3)
		if n.Op.Kind() == graph.RelayoutKind {
			relayouts++
		}
	}
	if total/1e3 != r.Cost || relayouts != r.Relayouts() {
		t.Errorf("the graph costs %v with %d relayouts, but the result says %v with %d", total/1e3, relayouts, r.Cost, r.Relayouts())
	}
	if r.LowerBound > r.Cost || r.Optimal != (r.LowerBound == r.Cost) || o.Prefer == "" && r.Cost > r.BaseCost {
		t.Errorf("bound %v, cost %v, base cost %v and optimal %v disagree", r.LowerBound, r.Cost, r.BaseCost, r.Optimal)
	}
	again, err := gopt.Optimize(r.Graph, c, o)
	if err != nil {
		t.Fatal(err)
	}
	sameText(t, "a second run", listing(r.Graph), listing(again.Graph))
	return r
}

// listing prints a graph, one port or node on each line.
func listing(g *graph.Graph) string {
	values := func(list ...*graph.Value) string {
		var words []string
		for _, v := range list {
			word := v.Name
			if v.Fused {
				word += "~"
			}
			words = append(words, word)
		}
		return strings.Join(words, ", ")
	}
	var text strings.Builder
	for _, p := range g.Inputs {
		fmt.Fprintf(&text, "input %s: %s\n", values(p.Value), p.Value.Format)
	}
	for _, n := range g.Nodes {
		fmt.Fprintf(&text, "%s = %s(%s)", values(n.Outputs...), n.Op.Kind(), values(n.Inputs...))
		if n.Plan != (graph.Plan{}) {
			fmt.Fprintf(&text, " %v %s %v", n.Plan.Format, n.Plan.Device, n.Plan.Cost)
		}
		text.WriteString("\n")
	}
	for _, p := range g.Outputs {
		fmt.Fprintf(&text, "output %s = %s: %s\n", p.Name, values(p.Value), p.Value.Format)
	}
	return text.String()
}

// sameText ignores indentation and blank lines.
func sameText(t *testing.T, what, want, got string) {
	t.Helper()
	lines := func(text string) []string {
		return strings.FieldsFunc(strings.ReplaceAll(text, "\t", ""), func(r rune) bool { return r == '\n' })
	}
	if diff := cmp.Diff(lines(want), lines(got)); diff != "" {
		t.Errorf("%s differs (-want +got):\n%s", what, diff)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want one that says %q", err, want)
	}
}
