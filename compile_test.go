package layoutopt_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt"
	"github.com/layoutopt/layoutopt/dispatch"
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/model"
	"github.com/layoutopt/layoutopt/profiles"
)

func TestEachWayToLoadGivesTheSameModel(t *testing.T) {
	data, err := os.ReadFile(block)
	check(t, err)
	fromBytes, err := layoutopt.LoadBytes(data)
	check(t, err)
	fromFS, err := layoutopt.LoadFS(os.DirFS("."), block)
	check(t, err)
	for _, m := range []*layoutopt.Model{fromBytes, fromFS} {
		p := compile(t, m)
		checkAgainstEval(t, p, load(t, block), noise(p, 1))
	}
}

func TestOptionsChangeThePlanButNotTheResult(t *testing.T) {
	_, foreign := cpuTargets(t)
	own, err := gopt.ReadContext(strings.NewReader("{target: mine, operators: {Depthwise: [NHWC]}}"))
	check(t, err)
	m := load(t, block)
	for _, c := range []struct {
		options options
		plan    string
	}{
		{options{layoutopt.WithISA("go")}, "/go"},
		{options{layoutopt.WithPrefer(formats.NCHW8), layoutopt.WithThreads(3)}, "filter NCHW8 depthwise"},
		{options{layoutopt.WithLayoutContext(own), layoutopt.WithPrefer(formats.NHWC)}, "expand NCHW pointwise"},
		{options{layoutopt.WithTarget(foreign), layoutopt.WithPrefer(formats.NHWC), layoutopt.WithReference(true)}, "filter NHWC reference"},
		{options{layoutopt.WithTarget(profiles.CUDA), layoutopt.WithPrefer(formats.CHWN4), layoutopt.WithReference(true)}, "filter CHWN4 reference"},
	} {
		t.Run(c.plan, func(t *testing.T) {
			p := compile(t, m, c.options...)
			if plan := strings.Join(planOf(p.Graph()), "\n"); !strings.Contains(plan, c.plan) {
				t.Errorf("the plan lacks %q:\n%s", c.plan, plan)
			}
			checkAgainstEval(t, p, m, noise(p, 1))
		})
	}
}

func TestAnEmptyBatchGivesEmptyOutputs(t *testing.T) {
	p := compile(t, load(t, block), layoutopt.WithShape("image", 0, 3, 32, 32))
	outputs, err := p.Run(t.Context(), noise(p, 1)...)
	check(t, err)
	if len(outputs[0].Shape) < 2 || outputs[0].Shape[0] != 0 || len(outputs[0].Data) != 0 {
		t.Errorf("got %v, want a batch of none", outputs[0].Type)
	}
}

func TestASessionLeavesOutItsConstants(t *testing.T) {
	m := load(t, block)
	p := compile(t, m)
	inputs := noise(p, 1)
	s, err := layoutopt.NewSession(t.Context(), m, layoutopt.WithConstant("image", inputs[0]))
	check(t, err)
	defer s.Close()
	got, err := s.Run(t.Context())
	check(t, err)
	want, err := p.Run(t.Context(), inputs...)
	check(t, err)
	for i, y := range want[0].Float64s() {
		if x := got[0].Float64s()[i]; x-y > 1e-3 || y-x > 1e-3 {
			t.Fatalf("element %d is %v, want %v", i, x, y)
		}
	}
}

func TestShapesAndOutputs(t *testing.T) {
	p := compile(t, load(t, block), layoutopt.WithShape("image", 3, 3, 32, 32), layoutopt.WithOutputs("filter", "stem"))
	var got []string
	for _, port := range slices.Concat(p.Inputs(), p.Outputs()) {
		got = append(got, port.Name+" "+port.Shape.String())
	}
	if want := []string{"image 3x3x32x32", "filter 3x44x16x16", "stem 3x16x16x16"}; !slices.Equal(got, want) {
		t.Errorf("got ports %q, want %q", got, want)
	}
}

func TestAnyInstructionSetCanBePlanned(t *testing.T) {
	for _, c := range []struct {
		target    profiles.Target
		isa, want string
	}{
		{profiles.X86, "", "/avx2"}, {profiles.X86, "sse4", "/sse4"}, {profiles.X86, "avx512", "/avx512"},
		{profiles.ARM, "", "/neon"}, {profiles.ARM, "go", "/go"},
	} {
		first := options{layoutopt.WithTarget(c.target), layoutopt.WithISA(c.isa)}
		result, err := layoutopt.Optimize(t.Context(), load(t, block), first...)
		check(t, err)
		plan := planOf(result.Graph)
		if !strings.Contains(plan[0], c.want) {
			t.Errorf("%s with %q starts with %q, want %s", c.target, c.isa, plan[0], c.want)
		}
		again, err := layoutopt.Optimize(t.Context(), savedBlock(t, first...))
		check(t, err)
		if got := planOf(again.Graph); !slices.Equal(got, plan) {
			t.Errorf("optimizing the saved plan gives %q, want %q", got, plan)
		}
	}
}

func TestSavedPlanRunsAsSavedUnlessAnOptionAsks(t *testing.T) {
	own, _ := cpuTargets(t)
	layouts, err := gopt.NewContext(own)
	check(t, err)
	// No solver would choose this plan freely.
	m := savedBlock(t, layoutopt.WithISA("go"), layoutopt.WithPrefer(formats.NCHW))
	g, err := m.Graph(model.Options{})
	check(t, err)
	for name, c := range map[string]struct {
		option layoutopt.Option
		kept   bool
	}{
		"nothing":       {nil, true},
		"threads":       {layoutopt.WithThreads(3), true},
		"its own ISA":   {layoutopt.WithISA("go"), true},
		"its outputs":   {layoutopt.WithOutputs("project", "pool"), true},
		"target":        {layoutopt.WithTarget(layoutopt.Host), false},
		"prefer":        {layoutopt.WithPrefer(formats.NHWC), false},
		"context":       {layoutopt.WithLayoutContext(layouts), false},
		"other outputs": {layoutopt.WithOutputs("pool", "project", "stem"), false},
	} {
		if got := planOf(compile(t, m, c.option).Graph()); slices.Equal(got, planOf(g)) != c.kept {
			t.Errorf("with %s: want the plan kept: %t; got %q", name, c.kept, got)
		}
	}
	if got := planOf(compile(t, savedBlock(t), layoutopt.WithISA("go")).Graph()); !strings.Contains(got[0], "/go") {
		t.Errorf("with another ISA: got %q", got)
	}
}

func TestCutKeepsTheSavedTarget(t *testing.T) {
	result, err := layoutopt.Optimize(t.Context(), savedBlock(t, layoutopt.WithTarget(profiles.CUDA)), layoutopt.WithOutputs("stem"))
	check(t, err)
	if result.Graph.Target != string(profiles.CUDA) {
		t.Errorf("got target %s, want %s", result.Graph.Target, profiles.CUDA)
	}
}

func TestSavedPlanIsMadeAgainWhereAKernelIsLacking(t *testing.T) {
	own, _ := cpuTargets(t)
	if _, err := dispatch.Host(graph.CPU, "avx512"); own != profiles.X86 || err == nil {
		t.Skip("it takes an x86 processor without AVX-512")
	}
	m := savedBlock(t, layoutopt.WithTarget(own), layoutopt.WithISA("avx512"))
	var notices []string
	p := compile(t, m, layoutopt.WithNotices(func(notice string) { notices = append(notices, notice) }))
	if len(notices) != 1 || !strings.Contains(notices[0], "avx512") || !strings.Contains(notices[0], "planning again") {
		t.Errorf("got notices %q", notices)
	}
	checkAgainstEval(t, p, m, noise(p, 1))
}

func TestCompileRefuses(t *testing.T) {
	_, foreign := cpuTargets(t)
	cuda, err := gopt.NewContext(profiles.CUDA)
	check(t, err)
	npu, err := gopt.NewCustomContext("mine", "npu", formats.NCHW)
	check(t, err)
	for want, o := range map[string]options{
		`is for the device "npu"`:              {layoutopt.WithLayoutContext(npu)},
		"cannot run target " + string(foreign): {layoutopt.WithTarget(foreign)},
		"dispatch/cuda":                        {layoutopt.WithTarget(profiles.CUDA)},
		`unknown target "tpu"`:                 {layoutopt.WithTarget("tpu")},
		`unknown instruction set "mmx"`:        {layoutopt.WithISA("mmx")},
		"has no GPU":                           {layoutopt.WithGPU("mali-g71")},
		"-1 threads":                           {layoutopt.WithThreads(-1)},
		`unknown input "imag"`:                 {layoutopt.WithShape("imag", 1)},
		"cannot be 1x4x32x32":                  {layoutopt.WithShape("image", 1, 4, 32, 32)},
		`"nothing"`:                            {layoutopt.WithOutputs("nothing")},
		`"NCH"`:                                {layoutopt.WithPrefer("NCH")},
		"limit":                                {layoutopt.WithMaxMemory(1000)},
		"the layout context is for cuda":       {layoutopt.WithLayoutContext(cuda), layoutopt.WithTarget(layoutopt.Host)},
		"context":                              {layoutopt.WithLayoutContext(new(gopt.LayoutTransformContext))},
	} {
		_, err := layoutopt.Compile(t.Context(), load(t, block), o...)
		wantError(t, err, want)
	}
	_, err = layoutopt.Compile(t.Context(), nil)
	wantError(t, err, "nil")
	_, err = layoutopt.Compile(t.Context(), savedBlock(t, layoutopt.WithTarget(foreign)))
	wantError(t, err, "cannot run target")

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := layoutopt.Compile(ctx, load(t, block)); !errors.Is(err, context.Canceled) {
		t.Errorf("with a cancelled context: got error %v", err)
	}
}

func TestPrecisionOfASavedPlan(t *testing.T) {
	halves := func(m *layoutopt.Model, precision layoutopt.Option) bool {
		g := compile(t, m, layoutopt.WithReference(true), precision).Graph()
		return slices.ContainsFunc(g.Nodes, func(n *graph.Node) bool { return n.Outputs[0].DType == formats.Float16 })
	}
	f32, f16 := layoutopt.WithPrecision(formats.Float32), layoutopt.WithPrecision(formats.Float16)
	single, half := savedBlock(t, layoutopt.WithTarget(profiles.CUDA)), savedBlock(t, layoutopt.WithTarget(profiles.CUDA), f16)
	got := []bool{halves(single, f32), halves(single, f16), halves(half, nil), halves(half, f16)}
	if want := []bool{false, true, true, true}; !slices.Equal(got, want) {
		t.Errorf("in float16: got %v, want %v", got, want)
	}
	_, err := layoutopt.Optimize(t.Context(), half, f32)
	wantError(t, err, "saved in float16")
}

func TestCancelledTuningKeepsItsMeasurements(t *testing.T) {
	profile := filepath.Join(t.TempDir(), "profile.json")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	m, onePlan := load(t, block), layoutopt.WithPrefer(formats.NHWC)
	_, err := layoutopt.Optimize(ctx, m, onePlan, layoutopt.WithTuning(true), layoutopt.WithProfile(profile), layoutopt.WithProgress(func(int, int) { cancel() }))
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("got error %v, want it cancelled", err)
	}
	predicted, err := layoutopt.Optimize(t.Context(), m, onePlan)
	check(t, err)
	measured, err := layoutopt.Optimize(t.Context(), m, onePlan, layoutopt.WithProfile(profile))
	check(t, err)
	if measured.Cost == predicted.Cost {
		t.Errorf("the plan costs %v with the profile and without", measured.Cost)
	}
}

func TestCompileStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	// The notice comes once the model is read, and before it is planned.
	_, err := layoutopt.Compile(ctx, load(t, block), layoutopt.WithTarget(profiles.CUDA), layoutopt.WithGPU("unknown"),
		layoutopt.WithReference(true), layoutopt.WithNotices(func(string) { cancel() }))
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
