package layoutopt_test

import (
	"bytes"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/layoutopt/layoutopt"
	"github.com/layoutopt/layoutopt/dispatch"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/model"
	"github.com/layoutopt/layoutopt/profiles"
)

const (
	block     = "testdata/block.yaml"
	mobileNet = "examples/mobilenet_v2.yaml"
)

type options = []layoutopt.Option

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "\n") {
		t.Errorf("got error %v, want one line with %q", err, part)
	}
}

func load(tb testing.TB, path string) *layoutopt.Model {
	tb.Helper()
	m, err := layoutopt.Load(path)
	check(tb, err)
	return m
}

func compile(tb testing.TB, m *layoutopt.Model, o ...layoutopt.Option) *layoutopt.Program {
	tb.Helper()
	p, err := layoutopt.Compile(tb.Context(), m, o...)
	check(tb, err)
	tb.Cleanup(func() { check(tb, p.Close()) })
	return p
}

// savedBlock plans the block, saves the plan and loads it again.
func savedBlock(t *testing.T, o ...layoutopt.Option) *layoutopt.Model {
	t.Helper()
	result, err := layoutopt.Optimize(t.Context(), load(t, block), o...)
	check(t, err)
	path := filepath.Join(t.TempDir(), "saved.yaml")
	check(t, model.Save(path, result.Graph))
	return load(t, path)
}

func noise(p *layoutopt.Program, seed uint64) []*layoutopt.Tensor {
	random := rand.New(rand.NewPCG(seed, 0))
	var inputs []*layoutopt.Tensor
	for _, port := range p.Inputs() {
		values := make([]float32, port.Shape.Size())
		for i := range values {
			values[i] = 2*random.Float32() - 1
		}
		inputs = append(inputs, layoutopt.TensorOf(values, port.Shape...).To(port.Format))
	}
	return inputs
}

// checkAgainstEval holds a program to the reference evaluation of the model that it came from.
func checkAgainstEval(t *testing.T, p *layoutopt.Program, m *layoutopt.Model, inputs []*layoutopt.Tensor) {
	t.Helper()
	got, err := p.Run(t.Context(), inputs...)
	check(t, err)
	g, err := m.Graph(model.Options{})
	check(t, err)
	named := map[string]*graph.Tensor{}
	for i, port := range p.Inputs() {
		named[port.Name] = inputs[i]
	}
	want, err := g.Eval(t.Context(), named, nil)
	check(t, err)
	for i, port := range p.Outputs() {
		if !cmp.Equal(got[i].Float64s(), want[port.Name].Float64s(), cmpopts.EquateApprox(1e-4, 1e-4)) {
			t.Errorf("output %q differs from the reference", port.Name)
		}
	}
}

func sameBytes(a, b []*layoutopt.Tensor) bool {
	return slices.EqualFunc(a, b, func(a, b *layoutopt.Tensor) bool { return bytes.Equal(a.Data, b.Data) })
}

func planOf(g *graph.Graph) (plan []string) {
	for _, n := range g.Nodes {
		plan = append(plan, n.Name+" "+n.Plan.Format.String()+" "+n.Plan.Kernel)
	}
	return plan
}

// cpuTargets returns this machine's target, and the one that it lacks.
func cpuTargets(t *testing.T) (own, foreign profiles.Target) {
	t.Helper()
	host, err := dispatch.Host(graph.CPU, "")
	check(t, err)
	if host.Target == profiles.ARM {
		return profiles.ARM, profiles.X86
	}
	return profiles.X86, profiles.ARM
}
