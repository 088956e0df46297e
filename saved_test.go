package layoutopt_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt"
	"github.com/layoutopt/layoutopt/dispatch"
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/model"
	"github.com/layoutopt/layoutopt/profiles"
)

const version1Plan = "testdata/v1_plan.yaml"

func TestVersion1PlanRuns(t *testing.T) {
	m, o := load(t, version1Plan), options{}
	if own, foreign := cpuTargets(t); foreign == profiles.X86 {
		o = append(o, layoutopt.WithTarget(own))
	}
	p := compile(t, m, o...)
	checkAgainstEval(t, p, m, noise(p, 1))

	saved, err := m.Graph(model.Options{})
	check(t, err)
	if got, want := plannedForOf(t, m), (plannedFor{Target: "x86", ISA: "avx2"}); got != want {
		t.Errorf("it was made for %v, want %v", got, want)
	}
	host, err := dispatch.Host(graph.CPU, "avx2")
	if kept := slices.Equal(planOf(p.Graph()), planOf(saved)); kept != (err == nil && host.ISA != "sse4" && host.ISA != "go") {
		t.Errorf("on %q the plan was kept: %t", host.ISA, kept)
	}
}

type plannedFor struct {
	Target, ISA, GPU string
	Precision        formats.DType
}

func plannedForOf(t *testing.T, m *layoutopt.Model) plannedFor {
	t.Helper()
	g, err := m.Graph(model.Options{})
	check(t, err)
	return plannedFor{g.Target, g.ISA, g.GPU, g.Precision}
}

// edited saves a plan, replaces the matches of a pattern in its text, and loads it.
func edited(t *testing.T, g *graph.Graph, pattern, replacement string) *layoutopt.Model {
	t.Helper()
	path := filepath.Join(t.TempDir(), "plan.yaml")
	check(t, model.Save(path, g))
	text, err := os.ReadFile(path)
	check(t, err)
	if !regexp.MustCompile(pattern).Match(text) {
		t.Fatalf("the plan has no %s:\n%s", pattern, text)
	}
	check(t, os.WriteFile(path, regexp.MustCompile(pattern).ReplaceAll(text, []byte(replacement)), 0o600))
	return load(t, path)
}

func TestAPlanRecordsWhatItWasMadeFor(t *testing.T) {
	m, err := layoutopt.LoadBytes([]byte(`{version: 1, inputs: [{name: x, shape: [1, 64, 24, 24]}], outputs: [z],
nodes: [{name: y, op: ConvBias, inputs: x, channels: 256, kernel: 1}, {name: z, op: ConvBias, inputs: y, channels: 256, kernel: 1}]}`))
	check(t, err)
	for _, want := range []plannedFor{
		{"x86", "sse4", "", formats.Float32}, {"arm", "neon", "", formats.Float32}, {"x86", "avx512bf16", "", formats.BFloat16},
		{"cuda", "avx2", "a100", formats.TF32}, {"opencl", "neon", "mali-g76", formats.Float16},
	} {
		plan, err := layoutopt.Optimize(t.Context(), m, layoutopt.WithTarget(profiles.Target(want.Target)),
			layoutopt.WithISA(want.ISA), layoutopt.WithGPU(want.GPU), layoutopt.WithPrecision(want.Precision))
		check(t, err)
		saved := edited(t, plan.Graph, "version", "version")
		if got := plannedForOf(t, saved); got != want {
			t.Errorf("saved: got %v, want %v", got, want)
		}
		again, err := layoutopt.Optimize(t.Context(), saved)
		check(t, err)
		if got := plannedForOf(t, edited(t, again.Graph, "version", "version")); got != want || !slices.Equal(planOf(again.Graph), planOf(plan.Graph)) {
			t.Errorf("planned again: got %v and %q, want %v and %q", got, planOf(again.Graph), want, planOf(plan.Graph))
		}
		if path := filepath.Join(t.TempDir(), "plan.onnx"); want.Precision != formats.BFloat16 {
			check(t, model.SaveONNX(path, plan.Graph))
			if got := plannedForOf(t, load(t, path)); got != want {
				t.Errorf("exported: got %v, want %v", got, want)
			}
		}
		// An older file has only its kernels to go by.
		got := plannedForOf(t, edited(t, plan.Graph, `(?m)^(isa|gpu|precision): .*\n`, ""))
		if want.GPU != "" { // whose plan need have no node on the CPU
			want.ISA, want.GPU = got.ISA, ""
		}
		if got != want {
			t.Errorf("inferred: got %v, want %v", got, want)
		}
	}
}

func TestAPlanWhoseKernelsAreGoneIsMadeAgain(t *testing.T) {
	plan, err := layoutopt.Optimize(t.Context(), load(t, block), layoutopt.WithISA("go"), layoutopt.WithPrefer(formats.NHWC))
	check(t, err)
	for _, kernel := range []string{"strassen/f32/go", "pointwise/f32/mmx", "pointwise/f32/go/c999", "nonsense", "view"} {
		m, notices := edited(t, plan.Graph, `pointwise/f32/go`, kernel), ""
		p := compile(t, m, layoutopt.WithNotices(func(notice string) { notices += notice }))
		if !strings.Contains(notices, "planning again") {
			t.Errorf("%s: the notices are %q", kernel, notices)
		}
		checkAgainstEval(t, p, m, noise(p, 1))
	}
}
