package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/words"
)

// Warming up ends at whichever limit comes first. Without --runs, timing goes on until it has met both of its own.
const (
	warmUpRuns, warmUpTime   = 20, 100 * time.Millisecond
	defaultRuns, defaultTime = 5, time.Second
)

type benchFlags struct {
	inputs        inputFlags
	runs          int
	perNode, json bool
}

type benchRecord struct {
	Median     float64      `json:"median_ms"`
	Min        float64      `json:"min_ms"`
	Device     float64      `json:"device_ms,omitempty"`
	Runs       int          `json:"runs"`
	ArenaBytes int          `json:"arena_bytes"`
	Ceilings   *ceilings    `json:"ceilings,omitempty"`
	Nodes      []nodeRecord `json:"nodes,omitzero"`
}

func benchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bench MODEL",
		Short: "Time whole runs, from the caller's input to the caller's output",
		Long:  "Time whole runs after a warm-up, from the caller's input to the caller's output. Without --input, the inputs are seeded noise.",
		Example: `  layoutopt bench net.onnx --threads 1
  layoutopt bench net.onnx --prefer NHWC --runs 200 --per-node`,
	}
	var f benchFlags
	takeModel(cmd, f.bench)
	f.inputs.addTo(cmd)
	parsedFlag(cmd, &f.runs, "runs", "time `N` runs (default as many as take a second, and at least 5)", parseCount)
	cmd.Flags().BoolVar(&f.perNode, "per-node", false, "also time each node, beside what this machine can do at best")
	cmd.Flags().BoolVar(&f.json, "json", false, "print the times as JSON")
	return cmd
}

func (f *benchFlags) bench(j *job, _ []string) error {
	w, err := f.inputs.load(j, true)
	if err != nil {
		return err
	}
	defer w.Close()
	times, err := w.timeRuns(j.cmd.Context(), f.runs)
	if err != nil {
		return inFile(j.path(), err)
	}
	record := benchRecord{Median: medianMilliseconds(times), Min: milliseconds(slices.Min(times)), Runs: len(times), ArenaBytes: w.ArenaBytes()}
	if record.Device, err = w.timeDevice(j.cmd.Context(), len(times)); err != nil {
		return inFile(j.path(), err)
	}
	if f.perNode {
		if record.Nodes, err = w.timeNodes(j.cmd.Context(), len(times)); err != nil {
			return inFile(j.path(), err)
		}
		if record.Ceilings, err = measureCeilings(j, w.Graph()); err != nil {
			return err
		}
	}
	if f.json {
		return writeJSON(j.cmd.OutOrStdout(), record)
	}
	var text page
	if f.perNode {
		listNodes(&text, record.Nodes, record.Ceilings)
	}
	text.row(fmt.Sprintf("median %.3f ms, least %.3f ms, %s, arena %.1f MiB",
		record.Median, record.Min, words.Plural(record.Runs, "run"), float64(record.ArenaBytes)/(1<<20)))
	if record.Device > 0 {
		text.row(fmt.Sprintf("on the GPU, without transfers: median %.3f ms", record.Device))
	}
	return text.write(j.cmd.OutOrStdout())
}

// timeRuns warms up, and then times that many runs, or a default number if it is 0.
func (w *workload) timeRuns(ctx context.Context, runs int) ([]time.Duration, error) {
	outputs := w.NewOutputs()
	repeat := func(enough func(runs int, elapsed time.Duration) bool) (times []time.Duration, err error) {
		for first := time.Now(); err == nil && !enough(len(times), time.Since(first)); {
			start := time.Now()
			err = w.RunInto(ctx, w.inputs, outputs)
			times = append(times, time.Since(start))
		}
		return times, err
	}
	if _, err := repeat(func(done int, elapsed time.Duration) bool { return done == warmUpRuns || elapsed > warmUpTime }); err != nil {
		return nil, err
	}
	if runs > 0 {
		return repeat(func(done int, _ time.Duration) bool { return done == runs })
	}
	return repeat(func(done int, elapsed time.Duration) bool { return done >= defaultRuns && elapsed > defaultTime })
}

// timeDevice returns the median milliseconds of the GPU's kernels over so many runs, or 0 if there are none.
func (w *workload) timeDevice(ctx context.Context, runs int) (_ float64, err error) {
	if !slices.ContainsFunc(w.Graph().AllNodes(), func(n *graph.Node) bool { return n.Plan.Device != graph.CPU }) {
		return 0, nil
	}
	outputs, times := w.NewOutputs(), make([]time.Duration, runs)
	for i := 0; i < runs && err == nil; i++ {
		times[i], err = w.TimeDevice(ctx, w.inputs, outputs)
	}
	return medianMilliseconds(times), err
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func medianMilliseconds(times []time.Duration) float64 {
	sorted := slices.Sorted(slices.Values(times))
	return milliseconds((sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2)
}
