package dispatch

import (
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/codegen"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
	"github.com/layoutopt/layoutopt/internal/lower"
	"github.com/layoutopt/layoutopt/internal/region"
	"github.com/layoutopt/layoutopt/opr"
)

// bind turns groups into steps, those of a loop once for each image.
func (c *compiler) bind(g *graph.Graph) error {
	c.bindDeviceInputs(g)
	c.program.steps = slices.Grow(c.program.steps, len(c.groups))
	var looped []func(images task.Span)
	for i, gr := range c.groups {
		if err := c.ctx.Err(); err != nil {
			return err
		}
		add, err := c.bindGroup(gr)
		if err != nil {
			return err
		}
		if gr.loop.Len() == 0 {
			add(codegen.AllImages)
			continue
		}
		looped = append(looped, add)
		if i+1 == gr.loop.To {
			for _, image := range (task.Span{To: batchOf(g, gr)}).Chunks(1) {
				for _, add := range looped {
					add(image)
				}
				if err := c.affordAll(); err != nil {
					return err
				}
			}
			looped = nil
		}
	}
	c.copyOutputs(g)
	return c.affordAll()
}

// bindGroup returns what appends a group's step for some images.
func (c *compiler) bindGroup(gr group) (func(images task.Span), error) {
	n, p := c.Nodes[gr.nodes.From], c.program
	_, constant := n.Op.(opr.Constant)
	switch {
	case region.IsControl(n):
		return func(task.Span) {}, c.bindControl(gr)
	case n.Plan.Device != graph.CPU || isTransfer(n):
		return func(task.Span) {}, c.bindDevice(gr)
	case gr.nodes.Len() == 1 && isInterpreted(n) && !constant: // runs share a constant, so none may write it
		return func(task.Span) { p.steps = append(p.steps, c.referenceStep(gr)) }, nil
	}
	pipelines, owners, err := c.pipelines(gr)
	if err != nil {
		return nil, err
	}
	work := c.builder.Prepare(pipelines...)
	return func(images task.Span) {
		s := step{nodes: gr.nodes, kind: onCPU, number: c.builder.Add(work, images), owners: owners}
		if gr.loop.Len() == 0 && c.Shared == nil {
			s.results = c.located(c.Nodes[gr.nodes.To-1].Outputs)
		}
		p.steps = append(p.steps, s)
	}, nil
}

// pipelines also returns the node of each stage. They last until its next call.
func (c *compiler) pipelines(gr group) (pipelines []catalog.Pipeline, owners []int, err error) {
	pipelines = c.sparePipelines[:0]
	for i := gr.nodes.From; i < gr.nodes.To; i++ {
		n, fusedIn, fusedOut := c.Nodes[i], i > gr.nodes.From, i+1 < gr.nodes.To
		tasks, err := c.tasks(i)
		if err != nil {
			return nil, nil, err
		}
		if fusedIn && !lower.ReadsRows(n.Op) || fusedOut && !lower.WritesRows(n.Op) ||
			gr.nodes.Len() > 1 && (len(tasks) != 1 || len(n.Outputs[0].Shape) != 4 || n.Plan.Device != graph.CPU || isView(n)) {
			return nil, nil, errUnfit(n, "it cannot be fused")
		}
		for _, t := range tasks {
			if !fusedIn {
				pipelines = slices.Grow(pipelines, 1)[:len(pipelines)+1]
				pipelines[len(pipelines)-1].Reset()
			}
			p := &pipelines[len(pipelines)-1]
			before := len(p.Stages)
			switch {
			case !isView(n) && p.Append(t, c.choices[n.Plan.Kernel]):
			case c.Open && gr.nodes.Len() == 1: // the plan was made at another size
				p.AppendDefault(t, c.isa)
			case isView(n):
				return nil, nil, errUnfit(n, "it cannot be a view")
			default:
				return nil, nil, errUnfit(n, "kernel %q does not fit it", n.Plan.Kernel)
			}
			for range len(p.Stages) - before {
				owners = append(owners, i)
			}
		}
	}
	c.sparePipelines = pipelines
	return pipelines, owners, nil
}

// errUnfit is the error for a plan that asks of a node what its kernel cannot do.
func errUnfit(n *graph.Node, format string, args ...any) error {
	return n.Errorf("%w: %s", ErrLacksKernel, fmt.Sprintf(format, args...))
}

// tasks returns the work of a node, which is none if its output aliases its input.
func (c *compiler) tasks(i int) ([]task.Task, error) {
	n := c.Nodes[i]
	if _, ok := n.Op.(opr.Constant); ok || c.aliased[n] {
		return nil, nil
	}
	if len(n.Outputs) != 1 {
		return nil, errUnfit(n, "it has no kernel %q", n.Plan.Kernel)
	}
	operand := func(v *graph.Value, lineBuffer int) lower.Operand {
		if !v.Fused {
			return c.operand(v)
		}
		o := lower.Whole(v.Type, 0)
		o.LineBuffer = lineBuffer
		return o
	}
	in := lists.Map(n.Inputs, func(v *graph.Value) lower.Operand { return operand(v, i) })
	tasks, ok := lower.Tasks(n.Op, in, operand(n.Outputs[0], i+1))
	if !ok {
		return nil, errUnfit(n, "it has no kernel %q", n.Plan.Kernel)
	}
	return tasks, nil
}

// copyOutputs fills the outputs that could not be written in place: inputs, constants, repeats and those on a GPU.
func (c *compiler) copyOutputs(g *graph.Graph) {
	for i, port := range g.Outputs {
		from, buffer := c.operand(port.Value), firstPort+task.Buffer(len(g.Inputs)+i)
		if from.Buffer == buffer || port.Value.Dynamic || port.Value.Bytes() == 0 {
			continue
		}
		if port.Value.Device != graph.CPU {
			c.bindDeviceOutput(port, buffer)
			continue
		}
		bytes := task.Dense(formats.Uint8, task.Index{1, 1, 1, port.Value.Bytes()}, formats.NCHW)
		source, target := bytes, bytes
		source.Buffer, source.Offset, target.Buffer = from.Buffer, from.Offset, buffer
		var p catalog.Pipeline
		p.AppendDefault(task.Relayout(source, target), asm.Go)
		c.program.steps = append(c.program.steps, step{kind: onCPU, number: c.builder.Add(c.builder.Prepare(p), codegen.AllImages)})
	}
}
