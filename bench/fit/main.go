// Command fit times each node of some models in every format, and prints the description of this
// machine's core that predicts those times best, as an entry for cores.yaml.
package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/layoutopt/layoutopt"
	"github.com/layoutopt/layoutopt/bench/internal/harness"
	"github.com/layoutopt/layoutopt/dispatch"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/profiles"
)

func main() { harness.Main(run) }

// A sample is a node's time in microseconds, and its share of its plan's.
type sample struct {
	site        profiles.Site
	kernel      string
	time, share float64
}

func run(models []harness.Model) error {
	machine, err := dispatch.Host(graph.CPU, "")
	if err != nil {
		return err
	}
	machine.Threads = 1
	var plans []*harness.Plan
	for _, m := range models {
		for _, f := range harness.SingleFormats()[1:] { // row-major plans are mostly line buffers' relayouts
			p, err := m.Compile(layoutopt.WithPrefer(f))
			if err != nil {
				return err
			}
			defer p.Close()
			plans = append(plans, p)
		}
	}
	samples, err := timeNodes(plans)
	if err != nil {
		return err
	}
	before := misfit(machine, samples)
	c, after := fit(machine, samples)
	fmt.Printf("# %d nodes; mean error, weighted by time: %.1f%% before, %.1f%% after\n", len(samples), 100*before, 100*after)
	fmt.Printf("- {name: %s, fitted: true, gigahertz: %.2f, pipe_lanes: %d, l1_kib: %d, l2_kib: %d, l3_mib: %d, l2_gbs: %.0f, outer_gbs: %.0f, memory_gbs: %.0f, bf16_dot: %g}\n",
		c.Name, c.Gigahertz, c.PipeLanes, c.L1KiB, c.L2KiB, c.L3MiB, c.L2GBs, c.OuterGBs, c.MemoryGBs, c.BF16Dot)
	return nil
}

// timeNodes runs the plans in turns, so that all meet the same drift in the machine's speed.
func timeNodes(plans []*harness.Plan) (samples []sample, err error) {
	const rounds = 15
	times := make([][][]float64, len(plans))
	for range rounds {
		for i, p := range plans {
			once := make([]time.Duration, len(p.Graph().AllNodes()))
			for range 2 { // the first warms the caches
				if err := p.Time(context.Background(), p.In, p.Out, once); err != nil {
					return nil, err
				}
			}
			if times[i] == nil {
				times[i] = make([][]float64, len(once))
			}
			for node, took := range once {
				times[i][node] = append(times[i][node], took.Seconds()*1e6)
			}
		}
	}
	for i, p := range plans {
		samples = append(samples, samplesOf(p.Graph().AllNodes(), times[i])...)
	}
	return samples, nil
}

func samplesOf(nodes []*graph.Node, times [][]float64) (samples []sample) {
	total := 0.0
	for i, n := range nodes {
		took := harness.Median(times[i])
		if took > 0 && n.Plan.Kernel != profiles.View {
			samples, total = append(samples, sample{site: profiles.SiteOf(n), kernel: n.Plan.Kernel, time: took}), total+took
		}
	}
	for i := range samples {
		samples[i].share = samples[i].time / total
	}
	return samples
}

// misfit returns the weighted mean of the predictions' errors, as logarithms of their ratios to the times.
func misfit(m profiles.Machine, samples []sample) float64 {
	costs, err := profiles.Analytic(m)
	if err != nil {
		return math.Inf(1)
	}
	var sum, weights float64
	for _, s := range samples {
		kernels := costs.Kernels(s.site)
		i := slices.IndexFunc(kernels, func(k profiles.Kernel) bool { return k.Name == s.kernel })
		if i >= 0 && kernels[i].Cost > 0 {
			sum, weights = sum+s.share*math.Abs(math.Log(kernels[i].Cost/s.time)), weights+s.share
		}
	}
	return sum / weights
}

// fit descends along one rate at a time, in ever smaller steps. No level of memory may outrun a nearer one.
func fit(m profiles.Machine, samples []sample) (profiles.Core, float64) {
	const leastGain = 1e-4
	c, least := &m.Core, misfit(m, samples)
	for _, step := range []float64{1.3, 1.1, 1.03} {
		for improved := true; improved; {
			improved = false
			for _, rate := range []*float64{&c.Gigahertz, &c.L2GBs, &c.OuterGBs, &c.MemoryGBs} {
				for _, factor := range []float64{step, 1 / step} {
					*rate *= factor
					e := misfit(m, samples)
					if e < least-leastGain && c.L2GBs >= c.OuterGBs && c.OuterGBs >= c.MemoryGBs {
						least, improved = e, true
					} else {
						*rate /= factor
					}
				}
			}
		}
	}
	return *c, least
}
