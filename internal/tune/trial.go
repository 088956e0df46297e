package tune

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/layoutopt/layoutopt/dispatch"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/seeded"
)

// trial is a compiled plan and the times of its runs so far, in microseconds.
type trial struct {
	graph   *graph.Graph
	program *dispatch.Program
	in, out []*graph.Tensor
	totals  []float64
	// nodes[i] has one time of node i for each run.
	nodes [][]float64
}

func (t *tuner) newTrial(ctx context.Context, g *graph.Graph) (*trial, error) {
	p, err := dispatch.Compile(ctx, g, dispatch.Options{Logger: t.Logger, Threads: t.Machine.Threads, MaxMemory: t.pass.MaxMemory})
	if err != nil {
		return nil, err
	}
	tr := &trial{graph: g, program: p, nodes: make([][]float64, len(g.AllNodes()))}
	for i, port := range g.Inputs {
		if i == len(t.inputs) {
			t.inputs = append(t.inputs, seeded.Input(g, i, i))
		}
		tr.in = append(tr.in, t.inputs[i].To(port.Value.Format))
	}
	for _, port := range g.Outputs {
		tr.out = append(tr.out, graph.NewTensor(port.Value.Type))
	}
	return tr, nil
}

// run times the plan once, after a run that leaves the caches as its own last run would.
func (tr *trial) run(ctx context.Context, byNode bool) error {
	if err := tr.program.Run(ctx, tr.in, tr.out); err != nil {
		return err
	}
	times, start := make([]time.Duration, len(tr.nodes)), time.Now()
	var err error
	if byNode {
		err = tr.program.Time(ctx, tr.in, tr.out, times)
	} else {
		err = tr.program.Run(ctx, tr.in, tr.out)
	}
	tr.totals = append(tr.totals, microseconds(time.Since(start)))
	for i, d := range times {
		tr.nodes[i] = append(tr.nodes[i], microseconds(d))
	}
	return err
}

func microseconds(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

// timeInterleaved runs plans in turns, so that all meet the same noise, for about so long each.
func (t *tuner) timeInterleaved(ctx context.Context, plans []*graph.Graph, each time.Duration, byNode bool) (trials []*trial, err error) {
	const fewest, most = 5, 200
	defer func() {
		for _, tr := range trials {
			err = errors.Join(err, tr.program.Close())
		}
	}()
	for _, g := range plans {
		tr, err := t.newTrial(ctx, g)
		if err != nil {
			return trials, err
		}
		trials = append(trials, tr)
	}
	start := time.Now()
	for step := 0; step < fewest || step < most && time.Since(start) < each*time.Duration(len(plans)); step++ {
		for _, tr := range trials {
			if err := tr.run(ctx, byNode); err != nil {
				return trials, err
			}
		}
	}
	return trials, nil
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}

// ratio returns the median of a[i]/b[i].
func ratio(a, b []float64) float64 {
	const tick = 1e-3 // keeps a clock that did not move from dividing by zero
	ratios := lists.Of(len(a), func(i int) float64 { return (a[i] + tick) / (b[i] + tick) })
	return median(ratios)
}
