package layoutopt_test

import (
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt"
	"github.com/layoutopt/layoutopt/dispatch"
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/sensitivity"
	"github.com/layoutopt/layoutopt/model"
	"github.com/layoutopt/layoutopt/profiles"
)

// inBFloat16 runs on the processor if that has the instructions, and else on the reference evaluator.
func inBFloat16(more ...layoutopt.Option) options {
	o := append(options{layoutopt.WithPrecision(formats.BFloat16), layoutopt.WithThreads(1)}, more...)
	if host, _ := dispatch.Host(graph.CPU, ""); strings.HasSuffix(host.ISA, "bf16") {
		return o
	}
	return append(o, layoutopt.WithTarget(profiles.X86), layoutopt.WithISA("avx512bf16"), layoutopt.WithReference(true))
}

func roundedValues(g *graph.Graph) (names []string) {
	for _, n := range g.Nodes {
		if n.Outputs[0].DType == formats.BFloat16 {
			names = append(names, n.Outputs[0].Name)
		}
	}
	return names
}

func TestToleranceBoundsTheErrorOfBFloat16(t *testing.T) {
	m := load(t, block)
	exact := compile(t, m)
	sample := noise(exact, 1)
	want, err := exact.Run(t.Context(), sample...)
	check(t, err)
	errorOf := func(p *layoutopt.Program) (worst float64) {
		got, err := p.Run(t.Context(), sample...)
		check(t, err)
		for i := range got {
			worst = math.Max(worst, sensitivity.RelativeRMS(got[i].Float64s(), want[i].Float64s()))
		}
		return worst
	}
	free := errorOf(compile(t, m, inBFloat16()...))
	if free < 1e-4 || free > 0.02 {
		t.Fatalf("bfloat16 is off by %v", free)
	}
	var notices []string
	held := compile(t, m, inBFloat16(layoutopt.WithTolerance(0.7*free, sample...), layoutopt.WithNotices(func(n string) { notices = append(notices, n) }))...)
	if got := errorOf(held); got > 0.7*free || len(notices) != 1 || !strings.Contains(notices[0], "RMS error") {
		t.Errorf("off by %v under a tolerance of %v, with notices %q", got, 0.7*free, notices)
	}
}

func TestBFloat16PlanIsSavedAndRunsAnywhere(t *testing.T) {
	result, err := layoutopt.Optimize(t.Context(), load(t, block), inBFloat16()...)
	check(t, err)
	saved := savedBlock(t, inBFloat16()...)
	g, err := saved.Graph(model.Options{})
	check(t, err)
	if want := roundedValues(result.Graph); len(want) == 0 || !slices.Equal(roundedValues(g), want) {
		t.Errorf("%q are in bfloat16, want %q", roundedValues(g), want)
	}
	p := compile(t, saved, layoutopt.WithTarget(layoutopt.Host), layoutopt.WithISA("go"))
	checkAgainstEval(t, p, load(t, block), noise(p, 1))
	wantError(t, model.SaveONNX(filepath.Join(t.TempDir(), "plan.onnx"), g), "bfloat16 cannot be exported")
}

func TestBFloat16NeedsItsInstructions(t *testing.T) {
	var notices []string
	m, bf16 := load(t, block), layoutopt.WithPrecision(formats.BFloat16)
	p := compile(t, m, bf16, layoutopt.WithISA("go"), layoutopt.WithNotices(func(n string) { notices = append(notices, n) }))
	if !slices.Equal(planOf(p.Graph()), planOf(compile(t, m, layoutopt.WithISA("go")).Graph())) || len(notices) != 1 {
		t.Errorf("got the plan %q and notices %q, want the float32 plan and one notice", planOf(p.Graph()), notices)
	}
	_, err := layoutopt.Optimize(t.Context(), m, bf16, layoutopt.WithTarget(profiles.CUDA))
	wantError(t, err, "needs a CPU target")
	_, err = layoutopt.Optimize(t.Context(), m, layoutopt.WithTolerance(0.05))
	wantError(t, err, "needs the precision bfloat16")
}
