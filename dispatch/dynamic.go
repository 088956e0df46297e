package dispatch

import (
	"context"
	"fmt"
	"hash/maphash"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/digests"
	"github.com/layoutopt/layoutopt/internal/base/dynamic"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/codegen"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
	"github.com/layoutopt/layoutopt/internal/lower"
	"github.com/layoutopt/layoutopt/internal/region"
	"github.com/layoutopt/layoutopt/profiles"
)

// A dynamic node learns its shapes in each run, so it has no generated code and no place in the arena.
// Its results are allocated, and the run holds them until it ends.

// isInterpreted reports whether n works on whole tensors with no gaps, rather than through tasks that were bound beforehand.
func isInterpreted(n *graph.Node) bool {
	return n.Plan.Kernel == profiles.Reference || n.IsDynamic() || region.IsControl(n)
}

func checkDynamic(n *graph.Node) error {
	if region.IsControl(n) && n.Plan.Kernel != region.Kernel && n.Plan.Kernel != profiles.Reference {
		return errUnfit(n, "it has no kernel %q", n.Plan.Kernel)
	}
	if n.IsDynamic() && !region.IsControl(n) && (n.Plan.Device != graph.CPU || n.Plan.Kernel != profiles.Dynamic && n.Plan.Kernel != profiles.Reference ||
		slices.ContainsFunc(slices.Concat(n.Inputs, n.Outputs), func(v *graph.Value) bool { return v.Fused || v.Device != graph.CPU })) {
		return n.Errorf("its shapes depend on values, so it must run on the CPU, unfused, by the kernel %q", profiles.Dynamic)
	}
	return nil
}

func (r *run) runDynamic(ctx context.Context, s *step) (err error) {
	n := r.graph.Nodes[s.nodes.From]
	in := make([]*graph.Tensor, len(s.operands))
	for i, l := range s.operands {
		in[i] = r.dynamic[l.value]
		if !l.value.Dynamic {
			in[i] = &graph.Tensor{Type: l.value.Type, Data: r.bytes(&l)}
		}
	}
	var out []*graph.Tensor
	if n.Plan.Kernel == profiles.Reference {
		out, err = n.Eval(in)
	} else {
		out, err = (&interpreter{program: r.Program, ctx: ctx}).run(n, in)
	}
	if err != nil {
		return err
	}
	for i, v := range n.Outputs {
		// A result may be a view of an operand, which the arena is about to reuse.
		r.setDynamic(v, cloned(out[i], nil))
	}
	return nil
}

func (r *run) setDynamic(v *graph.Value, t *graph.Tensor) {
	if r.dynamic == nil {
		r.dynamic = map[*graph.Value]*graph.Tensor{}
	}
	r.dynamic[v] = t
}

// cloned returns a copy of t, in buffer if that has room.
func cloned(t *graph.Tensor, buffer []byte) *graph.Tensor {
	if len(buffer) < len(t.Data) {
		buffer = raw.Aligned(len(t.Data))
	}
	clone := &graph.Tensor{Type: t.Type, Data: buffer[:copy(buffer, t.Data)]}
	clone.Shape = slices.Clone(t.Shape)
	return clone
}

// deliver gives the caller's tensors for the dynamic outputs their shapes and elements.
func (r *run) deliver(out []*graph.Tensor) {
	for i, port := range r.graph.Outputs {
		if port.Value.Dynamic {
			*out[i] = *cloned(r.dynamic[port.Value], out[i].Data)
		}
	}
}

// interpreter runs nodes at the shapes of one run. It implements dynamic.Engine.
type interpreter struct {
	program *Program
	ctx     context.Context
	scratch []byte
}

func (e *interpreter) Err() error { return e.ctx.Err() }

func (e *interpreter) MaxMemory() int64 { return e.program.maxMemory }

// run runs a dynamic node of the plan.
func (e *interpreter) run(n *graph.Node, in []*graph.Tensor) ([]*graph.Tensor, error) {
	types, err := n.InferAt(in)
	if err != nil {
		return nil, n.Errorf("%w", err)
	}
	if subgraph, ok := n.Op.(dynamic.Subgraph); ok {
		out, err := subgraph.Run(e, in)
		for i := 0; err == nil && i < len(n.Outputs); i++ {
			if err = n.Outputs[i].Accepts(out[i]); err != nil {
				err = fmt.Errorf("output %q: %w", n.Outputs[i].Name, err)
			}
		}
		if err != nil {
			return nil, n.Errorf("%w", err)
		}
		return out, nil
	}
	if _, ok := n.Op.(graph.DynamicEvaluator); ok || n.Op.Kind() == graph.RelayoutKind {
		return n.Eval(in)
	}
	g, key := &graph.Graph{}, maphash.Hash{}
	key.SetSeed(digests.Seed)
	maphash.WriteComparable(&key, n)
	var operands []*graph.Value
	for i, t := range in {
		in[i] = t.To(formats.NCHW)
		operands = append(operands, g.AddInput(fmt.Sprintf("%s/%d", n.Name, i), in[i].Type))
		maphash.WriteComparable(&key, t.Shape.String())
	}
	fixed, err := g.Add(n.Name, n.Op, operands...)
	if err != nil {
		return nil, err
	}
	for i, v := range fixed.Outputs {
		g.AddOutput(v)
		if int64(types[i].Bytes()) > e.MaxMemory() {
			return nil, n.Errorf("its result, %v, is over the memory limit of %d bytes", types[i], e.MaxMemory())
		}
	}
	var out []*graph.Tensor
	if dynamic.WorthCompiling(fixed) {
		out, err = e.Graph(key.Sum64(), func() *graph.Graph { return g }, in)
	} else {
		out, err = e.Node(fixed, in)
	}
	for i, t := range out {
		out[i] = t.To(n.Outputs[i].Format)
	}
	return out, err
}

// Node runs n's tasks on the portable kernels, which take their shapes as arguments.
func (e *interpreter) Node(n *graph.Node, in []*graph.Tensor) ([]*graph.Tensor, error) {
	if err := e.ctx.Err(); err != nil {
		return nil, err
	}
	if len(n.Outputs) != 1 || region.IsControl(n) {
		return n.EvalContext(e.ctx, in)
	}
	tasks, ok := lower.Tasks(n.Op, lower.Dense(graph.Types(n.Inputs), 1), lower.Whole(n.Outputs[0].Type, 0))
	if !ok {
		return n.Eval(in)
	}
	out := graph.NewTensor(n.Outputs[0].Type)
	buffers := [][]byte{out.Data}
	for _, t := range in {
		buffers = append(buffers, t.Data)
	}
	for _, t := range tasks {
		if err := e.task(t, buffers); err != nil {
			return nil, n.Errorf("%w", err)
		}
	}
	return []*graph.Tensor{out}, nil
}

func (e *interpreter) task(t task.Task, buffers [][]byte) error {
	kernel := codegen.Portable(t)
	if len(e.scratch) < kernel.Scratch {
		e.scratch = raw.Aligned(kernel.Scratch)
	}
	return kernel.Bind(t)(buffers, e.scratch)
}

func (e *interpreter) Graph(key uint64, build func() *graph.Graph, in []*graph.Tensor) ([]*graph.Tensor, error) {
	if e.program.runSubgraph != nil {
		return e.program.runSubgraph(e.ctx, key, build, in)
	}
	g, known := build(), map[*graph.Value]*graph.Tensor{}
	for i, port := range g.Inputs {
		known[port.Value] = in[i]
	}
	for _, n := range g.Nodes {
		results, err := e.Node(n, lists.Lookup(known, n.Inputs))
		if err != nil {
			return nil, err
		}
		for i, v := range n.Outputs {
			known[v] = results[i]
		}
	}
	return lists.Map(g.Outputs, func(port graph.Port) *graph.Tensor { return known[port.Value] }), nil
}
