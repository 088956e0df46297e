package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/notice"
	"github.com/layoutopt/layoutopt/internal/host"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/peak"
	"github.com/layoutopt/layoutopt/profiles"
)

// maxNodeRuns bounds the memory for the times of each node in each run.
const maxNodeRuns = 1000

type nodeRecord struct {
	Name   string `json:"name"`
	Op     string `json:"op"`
	Format string `json:"format"`
	Kernel string `json:"kernel"`
	Fused  bool   `json:"fused,omitempty"`
	load
}

// load is what a node, or a family of them, did and how long that took.
type load struct {
	Median    float64 `json:"median_ms"`
	Predicted float64 `json:"predicted_ms"`
	// Operations counts a multiply-add as two. Bytes counts inputs and outputs that are written out, and no weights.
	Operations float64 `json:"operations"`
	Bytes      int     `json:"bytes"`
}

// ceilings is the most that one core can do.
type ceilings struct {
	GFLOPS      float64 `json:"gflop_per_s"`
	GBPerSecond float64 `json:"gb_per_s"`
}

func (w *workload) timeNodes(ctx context.Context, runs int) ([]nodeRecord, error) {
	nodes, outputs := w.Graph().AllNodes(), w.NewOutputs()
	once, samples := make([]time.Duration, len(nodes)), make([][]time.Duration, len(nodes))
	for range min(runs, maxNodeRuns) {
		if err := w.Time(ctx, w.inputs, outputs, once); err != nil {
			return nil, err
		}
		for i, took := range once {
			samples[i] = append(samples[i], took)
		}
	}
	records := make([]nodeRecord, len(nodes))
	for i, n := range nodes {
		fused := slices.ContainsFunc(n.Outputs, func(v *graph.Value) bool { return v.Fused })
		records[i] = nodeRecord{n.Name, n.Op.Kind(), n.Plan.Format.String(), n.Plan.Kernel, fused, loadOf(n, samples[i])}
	}
	return records, nil
}

func loadOf(n *graph.Node, times []time.Duration) load {
	l := load{Median: medianMilliseconds(times), Predicted: n.Plan.Cost / 1e3}
	if counter, ok := n.Op.(graph.WorkCounter); ok {
		l.Operations = counter.Work(graph.Types(n.Inputs), graph.Types(n.Outputs))
	}
	for _, v := range slices.Concat(n.Inputs, n.Outputs) {
		if !v.Fused && n.Plan.Kernel != profiles.View {
			l.Bytes += v.Bytes()
		}
	}
	return l
}

func (l *load) add(other load) {
	l.Median += other.Median
	l.Predicted += other.Predicted
	l.Operations += other.Operations
	l.Bytes += other.Bytes
}

// measureCeilings returns nil where the work is not done by CPU kernels.
func measureCeilings(j *job, planned *graph.Graph) (*ceilings, error) {
	if j.reference || profiles.Target(planned.Target).Device() != graph.CPU {
		return nil, nil
	}
	machine, err := host.Describe(graph.CPU, j.isa, notice.Discard) // compiling has given its notices
	if err != nil {
		return nil, err
	}
	gflops, gbPerSecond, err := peak.Measure(asm.ISA(machine.ISA))
	return &ceilings{gflops, gbPerSecond}, err
}

// listNodes adds a table of the nodes, and one of their kernels' families, the slowest first.
func listNodes(text *page, nodes []nodeRecord, best *ceilings) {
	var total load
	families, counts := map[string]load{}, map[string]int{}
	for _, n := range nodes {
		name, _, _ := strings.Cut(n.Kernel, "/")
		family := families[name]
		family.add(n.load)
		families[name] = family
		counts[name]++
		total.add(n.load)
	}
	const columns = "%9s %9s %6s %8s %7s"
	heading := fmt.Sprintf(columns, "ms", "predicted", "share", "GFLOP/s", "GB/s")
	figures := func(l load) string {
		return fmt.Sprintf(columns, fmt.Sprintf("%.4f", l.Median), fmt.Sprintf("%.4f", l.Predicted),
			ratio(100*l.Median, total.Median, "%"), ratio(l.Operations/1e6, l.Median, ""), ratio(float64(l.Bytes)/1e6, l.Median, ""))
	}

	text.row("node", "op", "format", "kernel", heading)
	for _, n := range nodes {
		if n.Fused {
			n.Kernel += " +"
		}
		text.row(n.Name, n.Op, n.Format, n.Kernel, figures(n.load))
	}
	text.row()
	text.row("family", "nodes", heading)
	slowestFirst := func(a, b string) int {
		return cmp.Or(cmp.Compare(families[b].Median, families[a].Median), cmp.Compare(a, b))
	}
	for _, name := range slices.SortedFunc(maps.Keys(families), slowestFirst) {
		text.row(name, fmt.Sprintf("%5d", counts[name]), figures(families[name]))
	}
	text.row("all", fmt.Sprintf("%5d", len(nodes)), figures(total))
	if best != nil {
		text.row("ceiling", "", fmt.Sprintf(columns+"  (of one core)", "", "", "", ratio(best.GFLOPS, 1, ""), ratio(best.GBPerSecond, 1, "")))
	}
	text.row()
}

func ratio(part, whole float64, unit string) string {
	if part == 0 || whole == 0 {
		return "-"
	}
	return fmt.Sprintf("%.1f%s", part/whole, unit)
}
