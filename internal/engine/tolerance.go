package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/notice"
	"github.com/layoutopt/layoutopt/internal/base/words"
	"github.com/layoutopt/layoutopt/internal/lower"
	"github.com/layoutopt/layoutopt/internal/sensitivity"
	"github.com/layoutopt/layoutopt/profiles"
)

// trials runs a request's sample under different plans.
type trials struct {
	*request
	layouts *gopt.LayoutTransformContext
	pass    gopt.Options
}

// keepSensitive returns the nodes that must stay in float32 for the tolerance to hold.
func (t trials) keepSensitive(ctx context.Context) (map[string]bool, error) {
	if t.pass.Precision != formats.BFloat16 {
		return nil, fmt.Errorf("a tolerance needs the precision %v", formats.BFloat16)
	}
	if costs, ok := t.pass.Costs.(profiles.MachineModel); !ok || !costs.HasPrecision(formats.BFloat16) || t.Table != nil {
		return nil, nil // the pass refuses the precision, or does without it
	}
	if t.graph.IsOpen() { // the nodes have the same names at every size
		var shapes []formats.Shape
		for _, input := range t.Sample {
			shapes = append(shapes, cmp.Or(input, new(graph.Tensor)).Shape)
		}
		bound, err := t.graph.Bind(shapes...)
		if err != nil {
			return nil, fmt.Errorf("the tolerance's sample: %w", err)
		}
		t.request = new(*t.request)
		t.graph = bound
	}
	exact := t
	exact.pass.Precision = formats.Float32
	plan, want, err := exact.run(ctx, nil)
	if err == nil {
		err = sensitivity.CheckSample(plan.Graph, t.Sample, want)
	}
	if err != nil {
		return nil, fmt.Errorf("running the tolerance's sample: %w", err)
	}
	var nodes []*graph.Node
	var costs []float64
	for _, n := range plan.Graph.AllNodes() {
		if lower.StorageOf(n.Op) != lower.Float32Only {
			nodes, costs = append(nodes, n), append(costs, n.Plan.Cost)
		}
	}
	allBut := func(rounded []int) map[string]bool {
		kept := map[string]bool{}
		for i, n := range nodes {
			for _, name := range append([]string{n.Name}, plan.Folded[n.Name]...) {
				kept[name] = !slices.Contains(rounded, i)
			}
		}
		return kept
	}
	rounded, remaining, err := sensitivity.Choose(costs, t.Tolerance, func(rounded []int) (float64, error) {
		_, got, err := t.run(ctx, allBut(rounded))
		worst := 0.0
		for i := range got {
			worst = max(worst, sensitivity.RelativeRMS(got[i].Float64s(), want[i].Float64s()))
		}
		return worst, err
	})
	if err != nil {
		return nil, err
	}
	t.log.Debug(fmt.Sprintf("bfloat16 leaves an RMS error of %.2g of an output's RMS on the sample, with %d of %s kept in float32",
		remaining, len(nodes)-len(rounded), words.Plural(len(nodes), "node")))
	return allBut(rounded), nil
}

// run plans with some nodes kept in float32, and returns the outputs for the sample.
func (t trials) run(ctx context.Context, kept map[string]bool) (*gopt.Result, []*graph.Tensor, error) {
	t.pass.Constraints.Float32 = kept
	plan, err := gopt.OptimizeContext(ctx, t.graph, t.layouts, t.pass)
	if err != nil {
		return nil, nil, err
	}
	quiet := *t.request
	quiet.log, quiet.shared, quiet.release = notice.Discard, nil, nil
	quiet.MaxMemory = t.loadLimit()
	p, err := quiet.generate(ctx, plan.Graph)
	if err != nil {
		return nil, nil, err
	}
	defer p.Close()
	inputs := slices.Clone(t.Sample)
	for i, port := range plan.Graph.Inputs {
		if i < len(inputs) && port.Format == formats.Any && port.Value.Accepts(inputs[i]) == nil {
			inputs[i] = inputs[i].To(port.Value.Format)
		}
	}
	outputs, err := p.RunNew(ctx, inputs)
	return plan, outputs, err
}
