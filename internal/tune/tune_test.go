package tune

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/layoutopt/layoutopt/dispatch"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/testutil/randgraph"
	"github.com/layoutopt/layoutopt/profiles"
)

// job is a small graph to tune in the fewest runs, with a profile of its own.
type job struct {
	*testing.T
	Options
	source *graph.Graph
	file   store
}

func newJob(t *testing.T, seed uint64) *job {
	t.Helper()
	machine, err := dispatch.Host(graph.CPU, "")
	check(t, err)
	machine.Threads = 1
	file := storeOf(t, "")
	file.machine = machineKey(machine)
	o := Options{Machine: machine, Profile: file.path, Measure: true, Logger: file.log, roundTime: time.Nanosecond}
	return &job{t, o, randgraph.New(seed, randgraph.Options{Motifs: 3}), file}
}

func (j *job) optimize(ctx context.Context) (*gopt.Result, error) {
	layouts, err := gopt.NewContext(j.Machine.Target)
	check(j, err)
	return Optimize(ctx, j.source, layouts, gopt.Options{}, j.Options)
}

// plan returns the job's plan, having held it to the reference evaluation of the source.
func (j *job) plan() *graph.Graph {
	j.Helper()
	result, err := j.optimize(j.Context())
	check(j, err)
	g, inputs := result.Graph, randgraph.Inputs(j.source, 0)
	want, err := j.source.Eval(j.Context(), inputs, nil)
	check(j, err)
	p, err := dispatch.Compile(j.Context(), g, dispatch.Options{Threads: 1})
	check(j, err)
	var in, out []*graph.Tensor
	for _, port := range g.Inputs {
		in = append(in, inputs[port.Name])
	}
	for _, port := range g.Outputs {
		out = append(out, graph.NewTensor(port.Value.Type))
	}
	check(j, errors.Join(p.Run(j.Context(), in, out), p.Close()))
	for i, port := range g.Outputs {
		values := want[port.Name].Float64s()
		largest := max(slices.Max(values), math.Abs(slices.Min(values)))
		if !cmp.Equal(out[i].Float64s(), values, cmpopts.EquateApprox(0, 2e-4*largest)) {
			j.Errorf("output %q differs from the reference", port.Name)
		}
	}
	return g
}

func plansOf(g *graph.Graph) (plans []graph.Plan) {
	for _, n := range g.Nodes {
		plans = append(plans, n.Plan)
	}
	return plans
}

func TestSecondTuningMeasuresNothing(t *testing.T) {
	for seed := range uint64(4) {
		j := newJob(t, seed)
		first, text := j.plan(), contents(t, j.Profile)
		if r := j.file.mustLoad(t); len(r.Sites) == 0 || len(r.Models) != 1 {
			t.Errorf("seed %d: got %d sites and %d models, want some and one", seed, len(r.Sites), len(r.Models))
		}
		j.Progress = func(int, int) { t.Errorf("seed %d: it measured again", seed) }
		if diff := cmp.Diff(plansOf(first), plansOf(j.plan())); diff != "" || contents(t, j.Profile) != text {
			t.Errorf("seed %d: the profile or the plan has changed: %s", seed, diff)
		}
	}
}

func TestCancellingKeepsMeasurements(t *testing.T) {
	j := newJob(t, 0)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	j.Progress = func(int, int) { cancel() }
	if _, err := j.optimize(ctx); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want %v", err, context.Canceled)
	}
	kept := j.file.mustLoad(t)
	if len(kept.Sites) == 0 || len(kept.Models) > 0 {
		t.Fatalf("got %d sites and %d finished models, want some and none", len(kept.Sites), len(kept.Models))
	}
	j.Measure = false
	j.plan()
	j.Measure = true
	j.plan()
	if finished := j.file.mustLoad(t); len(finished.Sites) < len(kept.Sites) || len(finished.Models) != 1 {
		t.Errorf("going on from %d sites gave %d, and %d finished models", len(kept.Sites), len(finished.Sites), len(finished.Models))
	}
}

func TestOnlyKnownKernelsAreTaken(t *testing.T) {
	const measured = 1 << 10
	j := newJob(t, 0)
	j.plan()
	r, strangers := j.file.mustLoad(t), []string{"", "fast", profiles.Reference, "direct/f32/avx2/c99w99p1"}
	edited := newRecords()
	for site, kernels := range r.Sites {
		for kernel := range kernels {
			edited.add(site, kernel, measured)
			strangers = append(strangers, kernel+"/c99")
		}
		for _, kernel := range strangers {
			edited.add(site, kernel, 0)
		}
	}
	for model := range r.Models {
		edited.Models[model] = outcome{Tuned: true, Scale: 1}
	}
	check(t, j.file.save(edited))
	plans := plansOf(j.plan())
	if !slices.ContainsFunc(plans, func(p graph.Plan) bool { return p.Cost == measured }) {
		t.Errorf("no time of the profile is in the plan %v", plans)
	}
	for _, p := range plans {
		if strings.Contains(p.Kernel, "c99") || p.Cost == 0 && p.Kernel != profiles.View {
			t.Errorf("the plan has kernel %q, at a cost of %v", p.Kernel, p.Cost)
		}
	}
}
