package gputest

import (
	"errors"
	"fmt"
	"hash/fnv"
	"math"
	"os"
	"strconv"
	"testing"

	"github.com/layoutopt/layoutopt/dispatch"
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/testutil/randgraph"
	"github.com/layoutopt/layoutopt/internal/testutil/randplan"
	"github.com/layoutopt/layoutopt/profiles"
)

// anyKnobs offers at each site one of the analytic model's kernels, whatever it costs.
type anyKnobs struct {
	*profiles.AnalyticModel
	seed uint64
}

func (a anyKnobs) Kernel(s profiles.Site) (profiles.Kernel, bool) {
	offered := a.Kernels(s)
	if len(offered) == 0 {
		return profiles.Kernel{}, false
	}
	hash := fnv.New32a()
	hash.Write(fmt.Appendln(nil, a.seed, s.Format, s.In, s.Out))
	return offered[hash.Sum32()%uint32(len(offered))], true
}

// RandomGraphs runs so many random networks of so many motifs on a registered back end, in random
// formats and with random kernels, as planned for each of some machines in turn. Every third is
// quantized, and every fourth in float16. CUDA takes some in TF32. GPU_SEED and GPU_GRAPHS ask for others, and for more.
func RandomGraphs(t *testing.T, count, motifs int, machines ...profiles.Machine) {
	first, _ := strconv.ParseUint(os.Getenv("GPU_SEED"), 10, 64)
	if asked, err := strconv.Atoi(os.Getenv("GPU_GRAPHS")); err == nil {
		count = asked
	}
	for seed := first; seed < first+uint64(count); seed++ {
		machine := machines[seed%uint64(len(machines))]
		machine.ISA = "go"
		t.Run(fmt.Sprint(seed, machine.GPU), func(t *testing.T) { runRandomGraph(t, machine, seed, motifs) })
	}
}

func plan(t *testing.T, g *graph.Graph, machine profiles.Machine, options gopt.Options) *graph.Graph {
	layouts, err := gopt.NewContext(machine.Target)
	must(t, err)
	planned, err := gopt.Optimize(g, layouts, options)
	must(t, err)
	return planned.Graph
}

// runTwice returns the outputs of a planned graph, and those of the reference evaluator.
// The second run finds the arena as the first left it.
func runTwice(t *testing.T, g *graph.Graph, inputs map[string]*graph.Tensor) (got []*graph.Tensor, want map[string]*graph.Tensor) {
	want, err := g.Eval(t.Context(), inputs, nil)
	must(t, err)
	in := lists.Map(g.Inputs, func(p graph.Port) *graph.Tensor { return inputs[p.Name] })
	got = lists.Map(g.Outputs, func(p graph.Port) *graph.Tensor { return graph.NewTensor(p.Value.Type) })
	program, err := dispatch.Compile(t.Context(), g, dispatch.Options{Threads: 1})
	must(t, err)
	must(t, errors.Join(program.Run(t.Context(), in, got), program.Run(t.Context(), in, got), program.Close()))
	return got, want
}

func runRandomGraph(t *testing.T, machine profiles.Machine, seed uint64, motifs int) {
	quantized, options := seed%3 == 2, gopt.Options{Costs: randplan.Costs(anyKnobs{analyticOf(t, machine), seed}, seed), Budget: 10_000}
	if seed%4 == 3 {
		options.Precision = formats.Float16
	} else if seed%3 == 1 && machine.Target == profiles.CUDA {
		options.Precision = formats.TF32
	}
	g := plan(t, randgraph.New(seed, randgraph.Options{Quantized: quantized, Motifs: motifs}), machine, options)
	out, want := runTwice(t, g, randgraph.Inputs(g, seed))
	// One rounding that goes the other way moves all that comes after it.
	tolerance := 1e-4
	if quantized || options.Precision != formats.Float32 {
		tolerance = 2e-2
	}
	for i, port := range g.Outputs {
		miss, size, got := 0.0, 0.0, out[i].Float64s()
		for j, v := range want[port.Name].Float64s() {
			miss, size = math.Hypot(miss, got[j]-v), math.Hypot(size, v-float64(port.Value.ZeroPoint))
		}
		if !(miss <= tolerance*size) {
			t.Errorf("output %s is off by %.3g in %.3g", port.Name, miss, size)
		}
	}
}
