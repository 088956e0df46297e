// Package gopt chooses the format and the kernel of every node in a graph, so that kernel time
// plus relayout time is least, and rewrites the graph to match.
//
// Legality, choice and rewriting are three steps. A [LayoutTransformContext], the operators'
// layout rules and a cost model together give each node its choices. Package solver picks one
// for each. The rewrite then inserts relayouts wherever a value is written in one format and read
// in another. Any legal pick computes the same values, so wrong costs can only cost time.
//
// The package links no kernel.
package gopt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/memo"
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/internal/base/unplan"
	"github.com/layoutopt/layoutopt/internal/fusion"
	"github.com/layoutopt/layoutopt/internal/region"
	"github.com/layoutopt/layoutopt/internal/simplify"
	"github.com/layoutopt/layoutopt/profiles"
)

// Options tune [Optimize]. The zero value suits a built-in target.
type Options struct {
	// Costs says which kernels exist and what they cost. The default is the target's analytic model.
	Costs profiles.CostModel
	// Prefer makes every node write that format if it has a kernel that can, whatever it costs. An image's format
	// stands for its counterpart on volumes too, as NHWC does for NDHWC.
	Prefer formats.Format
	// Precision is one of [formats.Precisions]. In Float16 a GPU stores its activations and weights so. In BFloat16 a CPU
	// stores a value so wherever that is cheaper, and a convolution that reads one rounds its weights too.
	// In TF32 CUDA may round the operands of a product. Sums stay float32.
	Precision formats.DType
	// Budget limits the solver's work, as in [solver.Options].
	Budget int
	// MaxMemory limits the bytes that folding constants may take. 0 means 8 GiB.
	MaxMemory int64
	// MaxBytes, if not 0, is the most that the plan's [Memory] may total. If no plan fits, the error is a [*MemoryError].
	MaxBytes int64
	// Measure, if not nil, improves on the estimate of a planned graph's memory. It returns all that would be
	// held on the CPU beside the arenas, and those.
	Measure func(ctx context.Context, planned *graph.Graph, estimate Memory) (held, arena int64, err error)
	// Folded, if not nil, is a model.FoldCache. It spares folding the same weights again for each graph of a model.
	Folded *memo.Memo
	// KeepOperators skips simplification and the fusion of post-ops: the result has the same nodes, and relayouts.
	KeepOperators bool
	// KeepMatrices spares the copy of a large MatMul's matrix: its convolution has the weight in opr.InputMajor.
	KeepMatrices bool
	// Placement says which nodes may leave the context's device. The default is the context's, or OnDevice.
	Placement Placement
	// Constraints fixes some nodes and ports.
	Constraints Constraints
	// Table, if not nil, says which kernels exist and what they cost. Costs, if given, then only names them.
	Table *CostTable
	// Typical holds, for a graph with open extents, the shapes of the inputs that it is priced at.
	// The plan keeps them open: see [graph.Graph.Bind]. Without it, the graph must have Ranges, and each [Class] gets a plan.
	Typical []formats.Shape
}

// Constraints fix parts of a plan, by name.
type Constraints struct {
	Pins map[string]Pin
	// Ports sets the formats and devices of inputs and outputs, in place of the graph's own.
	Ports map[string]Buffer
	// Float32 holds the nodes that may neither read nor write bfloat16.
	Float32 map[string]bool
}

// Optimize returns the cheapest plan for g, which it leaves untouched. If g is already planned,
// its relayouts are dropped first, so optimizing a result again changes nothing.
//
// Values and ports keep their names. A relayout is named after its value and its destination,
// as in conv1@NHWC. A port in formats.Any stays so, and its value has the format that was chosen.
func Optimize(g *graph.Graph, c *LayoutTransformContext, o Options) (*Result, error) {
	return OptimizeContext(context.Background(), g, c, o)
}

// OptimizeContext is [Optimize] that gives up, with ctx's error, once ctx is done.
func OptimizeContext(ctx context.Context, g *graph.Graph, c *LayoutTransformContext, o Options) (_ *Result, err error) {
	defer panics.Catch(&err)
	if g != nil && g.Ranges != nil && o.Typical == nil {
		o.Folded = cmp.Or(o.Folded, new(memo.Memo)) // so that the classes share their weights
		return OptimizeClasses(g, func(typical []formats.Shape) (*Result, error) {
			o.Typical = typical
			return OptimizeContext(ctx, g, c, o)
		})
	}
	j, err := prepare(ctx, g, c, o)
	if err != nil {
		return nil, err
	}
	if model, ok := j.Costs.(profiles.MachineModel); ok {
		j.machine = model.Machine()
	}
	var tableNotices []string
	if j.Table != nil {
		if j.Table, err = j.Table.forClassOf(j.inputShapes()); err != nil {
			return nil, err
		}
		if j.Costs, tableNotices, err = j.Table.bind(ctx, j); err != nil {
			return nil, err
		}
	}
	r := &Result{Base: c.base, Prefer: j.Prefer, Notices: slices.Concat(j.notices, tableNotices, c.Misspelt(g))}
	r.job, j.weighsBytes = &j, j.MaxBytes > 0
	if err := r.solve(ctx, &j); err != nil {
		return nil, err
	}
	if err := cmp.Or(r.build(&j), ctx.Err()); err != nil {
		return nil, err
	}
	return r, nil
}

// solve prices j, and finds its plan.
func (r *Result) solve(ctx context.Context, j *job) (err error) {
	if r.legal, err = price(ctx, *j); err != nil {
		return err
	}
	if r.pinned, err = r.legal.pinning(j.Constraints.Pins); err != nil {
		return err
	}
	if err := r.choose(ctx); err != nil {
		return fmt.Errorf("planning for %s: %w", j.context.target, err)
	}
	if j.MaxBytes == 0 {
		return nil
	}
	return r.fit(ctx, j)
}

// build makes the graph of r's plan.
func (r *Result) build(j *job) (err error) {
	if r.Graph, r.Folded, err = rewrite(r.plan, j.Costs, j.typical); err != nil {
		return err
	}
	r.Graph.ISA, r.Graph.GPU, r.Graph.Precision = j.machine.ISA, j.machine.GPU, j.Precision
	r.Notices = append(r.Notices, portableNotices(r.Graph)...)
	r.borders = region.Nest(r.Graph)
	if err := r.Graph.Verify(); err != nil {
		return fmt.Errorf("the rewritten graph: %w", err)
	}
	return nil
}

// A job is a graph that is ready to be priced, and what it is planned under.
type job struct {
	Options
	context *LayoutTransformContext
	// given is the graph without its plan, and graph is that simplified and in the precision asked for,
	// with one node for each group that could be fused.
	given, graph *graph.Graph
	// groups is nil if operators are kept as they are.
	groups  *fusion.Groups
	typical typical
	// listing has the pricer ask about the sites that a refusal would lead to as well.
	listing bool
	// weighsBytes has it offer the kernels that are slower but smaller too.
	weighsBytes bool
	machine     profiles.Machine
	notices     []string
}

func prepare(ctx context.Context, g *graph.Graph, c *LayoutTransformContext, o Options) (j job, err error) {
	if err := c.check(); err != nil {
		return j, err
	}
	j.context = c.snapshot()
	if j.Options, err = o.completed(c); err != nil {
		return j, err
	}
	if err := cmp.Or(ctx.Err(), g.Verify()); err != nil {
		return j, err
	}
	if j.notices, err = j.choosePrecision(g.Precision); err != nil {
		return j, err
	}
	j.given = g.Clone()
	unplan.Strip(j.given)
	if err := applyPorts(j.given, j.Constraints.Ports); err != nil {
		return j, err
	}
	region.Flatten(j.given, !o.KeepOperators)
	j.graph = j.given.Clone()
	defer region.Hold(j.graph)()
	// Simplifying a plan in float16 would only push its conversions about.
	inFloat16 := g.Precision == formats.Float16 && c.device != graph.CPU
	wanted := j.restructuring()
	if !o.KeepOperators && !inFloat16 {
		simplification := simplify.Options{
			MaxMemory: o.MaxMemory, Memo: o.Folded, KeepMatrices: o.KeepMatrices,
			Attention: wanted.Attention, Products: wanted.Products, ByteMatMul: wanted.ByteMatMul, FewChannels: wanted.FewChannels,
		}
		if err := simplify.Run(ctx, j.graph, simplification); err != nil {
			return j, err
		}
	}
	if j.Precision == formats.Float16 && !inFloat16 {
		if err := toFloat16(j.graph, c.device, j.Options); err != nil {
			return j, err
		}
	}
	if !o.KeepOperators {
		j.groups = fusion.Find(j.graph, fusion.Options{MaxNodes: wanted.MaxUnfused, Float16: j.Precision == formats.Float16, Fresh: namesIn(j.graph).Fresh})
	}
	err = j.chooseTypical()
	return j, err
}

// completed checks the options and fills in the defaults.
func (o Options) completed(c *LayoutTransformContext) (_ Options, err error) {
	if o.Prefer != "" {
		if o.Prefer, err = checkFormat(o.Prefer); err != nil {
			return o, fmt.Errorf("prefer: %w", err)
		}
	}
	if o.MaxBytes < 0 {
		return o, errors.New("the memory limit is negative")
	}
	o.Placement = cmp.Or(o.Placement, c.placement, OnDevice)
	if err := o.Placement.check(); err != nil {
		return o, err
	}
	if o.Costs == nil && c.target == profiles.ONNX {
		o.Costs = transposeCosts{}
	}
	if o.Costs == nil && o.Table == nil {
		if o.Costs, err = profiles.Analytic(profiles.Machine{Target: c.target}); err != nil {
			return o, fmt.Errorf("no cost model was given, and none is built in: %w", err)
		}
	}
	return o, nil
}

// choose finds the plan and its figures.
func (r *Result) choose(ctx context.Context) (err error) {
	r.searched = r.pinned
	if r.Prefer != "" {
		narrow, used := r.pinned.preferring(r.Prefer)
		if used {
			r.searched = narrow
		} else {
			r.Notices = append(r.Notices, fmt.Sprintf("no node can use the preferred format %s on %s", r.Prefer, r.legal.context.target))
		}
	}
	if r.plan, err = r.searched.solve(ctx); err != nil {
		return err
	}
	bound := r.plan.LowerBound
	base, err := r.legal.inBaseFormat().trySolve(ctx)
	if err != nil {
		return err
	}
	// The base format wins a tie, and may beat a search that ran out of budget.
	if r.searched == r.legal && base.Cost <= r.plan.Cost {
		r.plan = base
	}
	r.setFigures(bound, base)
	return nil
}

func (r *Result) setFigures(bound float64, base *plan) {
	r.Cost, r.LowerBound, r.BaseCost = microseconds(r.plan.Cost), microseconds(bound), microseconds(base.Cost)
	r.Optimal, r.LeftOut = r.plan.Cost <= bound, r.searched.leftOut
}

// restructuring returns what the cost model asks for. A table's rows name the nodes as they are.
func (j *job) restructuring() profiles.Restructuring {
	if model, ok := j.Costs.(profiles.Restructurer); ok && j.Table == nil {
		return model.Restructures()
	}
	return profiles.Restructuring{}
}
