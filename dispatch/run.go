package dispatch

import (
	"context"
	"errors"
	"fmt"
	"runtime/pprof"
	"strings"
	"time"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/pages"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/backend"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
	"github.com/layoutopt/layoutopt/internal/lower"
)

type stepKind uint8

const (
	onCPU stepKind = iota
	onDevice
	onReference
	onDynamic
	onControl
)

// step is what a run does between two looks at its context.
type step struct {
	kind  stepKind
	nodes task.Span
	// number is that of the CPU program's step, or of the first of the device's.
	number int
	// owners holds the node of each stage on the CPU, or of each command on the device.
	owners []int
	// operands are those of a node on the reference evaluator, or of a dynamic one.
	operands, results []located
}

func (s *step) runsPrograms() bool { return s.kind == onDynamic || s.kind == onControl }

// located is a value and where it lies.
type located struct {
	value *graph.Value
	lower.Operand
	bytes int
}

func (c *compiler) located(values []*graph.Value) []located {
	all := make([]located, len(values))
	for i, v := range values {
		all[i] = located{v, c.operand(v), v.Bytes()}
	}
	return all
}

func (c *compiler) referenceStep(gr group) step {
	n := c.Nodes[gr.nodes.From]
	s := step{kind: onReference, nodes: gr.nodes, operands: c.located(n.Inputs), results: c.located(n.Outputs)}
	if n.IsDynamic() {
		s.kind = onDynamic
	}
	return s
}

// run is the memory of one run at a time.
type run struct {
	*Program
	memory []byte
	// buffers holds a table for each thread, which differ only in their scratch.
	buffers [][][]byte
	stream  backend.Stream
	// spent is room for the times of one step's stages.
	spent []time.Duration
	// kernelTime, if not nil, has the device's time added to it.
	kernelTime *time.Duration
	// alone keeps it to its caller's thread.
	alone bool
	// ranges is room for checkOverlaps.
	ranges []addressRange
	// inner holds a run of each body, and innerMemory is for whichever is at work.
	inner       []*run
	innerMemory []byte
	// dynamic holds the results of the dynamic nodes.
	dynamic map[*graph.Value]*graph.Tensor
}

func (p *Program) scratchBytes() int { return task.RoundUp(p.cpu.ScratchBytes(), raw.CacheLine) }

func (p *Program) newRun() (r *run, err error) {
	r = &run{Program: p, alone: p.isBrief, buffers: make([][][]byte, p.threads.Size())}
	for i := range r.buffers {
		r.buffers[i] = make([][]byte, p.buffers()-task.Buffer(len(p.constants)), p.buffers())
		r.buffers[i] = append(r.buffers[i], p.constants...)
	}
	if p.device != nil {
		r.stream, err = p.device.NewStream()
	}
	r.inner = make([]*run, len(p.bodies))
	for i := 0; err == nil && i < len(p.bodies); i++ {
		r.inner[i], err = p.bodies[i].newRun()
	}
	return r, err
}

func (r *run) closeStreams() (err error) {
	if r.stream != nil {
		err = r.stream.Close()
	}
	for _, inner := range r.inner {
		err = errors.Join(err, inner.closeStreams())
	}
	return err
}

// buffers returns the length of a thread's table. The shared constants follow the ports.
func (p *Program) buffers() task.Buffer {
	return firstPort + task.Buffer(len(p.graph.Inputs)+len(p.graph.Outputs)+len(p.constants))
}

// findArena gives r its memory, unless it has kept that of its last run.
func (r *run) findArena() (err error) {
	size := r.ArenaBytes() + raw.CacheLine
	switch {
	case r.memory != nil:
		return nil
	case r.shared != nil:
		r.memory, err = r.shared.takeArena(size)
	default:
		r.memory, err = pages.Alloc(size)
	}
	if err != nil {
		return fmt.Errorf("allocating an arena of %d bytes: %w", r.ArenaBytes(), err)
	}
	r.occupy(r.memory)
	return nil
}

// occupy divides memory between the arena, each thread's scratch and the bodies.
func (r *run) occupy(memory []byte) {
	for i, table := range r.buffers {
		table[arena] = memory[:r.arenaBytes]
		r.cpu.Attach(table, memory[r.arenaBytes+i*r.scratchBytes():][:r.scratchBytes()])
	}
	r.innerMemory = memory[r.ArenaBytes()-r.innerBytes:]
}

// attach puts the caller's tensors in the tables, and forgets those that were there.
func (r *run) attach(in, out []*graph.Tensor) {
	for _, table := range r.buffers {
		ports := table[firstPort : len(table)-len(r.constants)]
		clear(ports)
		for i, t := range in {
			ports[i] = bufferOf(t)
		}
		for i, t := range out {
			ports[len(in)+i] = bufferOf(t)
		}
	}
}

func (r *run) execute(ctx context.Context, times []time.Duration, observe func(*graph.Value, *graph.Tensor)) error {
	together := !r.alone && r.threads.Join(r.cpu, r.buffers)
	defer func() {
		if together {
			r.threads.Leave()
		}
	}()
	if r.nodeLabels {
		defer pprof.SetGoroutineLabels(ctx)
	}
	done := ctx.Done()
	for i := range r.steps {
		s := &r.steps[i]
		select {
		case <-done:
			return ctx.Err()
		default:
		}
		if s.runsPrograms() && together { // the threads would spin while another program needs the cores
			r.threads.Leave()
			together = false
		} else if i > 0 && r.steps[i-1].runsPrograms() && !s.runsPrograms() {
			together = !r.alone && r.threads.Join(r.cpu, r.buffers)
		}
		if r.nodeLabels {
			r.label(ctx, s, together)
		}
		var err error
		switch {
		case s.kind == onControl:
			err = r.runControl(ctx, s, times)
		case times == nil:
			err = r.do(ctx, s, together, nil)
		default:
			err = r.time(ctx, s, together, times)
		}
		if err != nil {
			return r.atNode(s, err)
		}
		for j := 0; observe != nil && j < len(s.results); j++ {
			observe(s.results[j].value, r.read(s.results[j]))
		}
	}
	return nil
}

// label names a step in CPU profiles. Nodes that pass rows to each other share one, as in "conv1+conv2".
func (r *run) label(ctx context.Context, s *step, together bool) {
	var names, kinds []string
	for _, n := range r.graph.Nodes[s.nodes.From:s.nodes.To] {
		names, kinds = append(names, n.Name), append(kinds, n.Op.Kind())
	}
	ctx = pprof.WithLabels(ctx, pprof.Labels("node", strings.Join(names, "+"), "op", strings.Join(kinds, "+")))
	pprof.SetGoroutineLabels(ctx)
	if together {
		r.threads.Label(ctx)
	}
}

func (r *run) atNode(s *step, err error) error {
	if _, ok := errors.AsType[*graph.NodeError](err); ok || s.kind != onCPU || s.nodes.Len() == 0 {
		return err
	}
	return r.graph.Nodes[s.nodes.From].Errorf("%w", err)
}

// do runs a step. If spent is not nil, it receives the time of each of the step's owners.
func (r *run) do(ctx context.Context, s *step, together bool, spent []time.Duration) error {
	switch {
	case s.kind == onReference:
		return r.evaluate(s)
	case s.kind == onDynamic:
		return r.runDynamic(ctx, s)
	case s.kind == onDevice && r.kernelTime != nil:
		elapsed, err := r.stream.TimeKernels(task.Span{From: s.number, To: s.number + len(s.owners)}, r.buffers[0])
		*r.kernelTime += elapsed
		return err
	case s.kind == onDevice:
		return r.stream.Run(task.Span{From: s.number, To: s.number + len(s.owners)}, r.buffers[0], spent)
	case together && r.cpu.Parts(s.number) > 1:
		return r.threads.Run(s.number, spent)
	}
	for part := range r.cpu.Parts(s.number) {
		if err := r.cpu.Run(s.number, part, r.buffers[0], spent); err != nil {
			return err
		}
	}
	return nil
}

// time runs a step, and divides its time between its nodes as this thread's was divided.
func (r *run) time(ctx context.Context, s *step, together bool, times []time.Duration) error {
	var spent []time.Duration
	if s.nodes.Len() > 1 || s.kind == onDevice {
		r.spent = append(r.spent[:0], make([]time.Duration, len(s.owners))...)
		spent = r.spent
	}
	start := time.Now()
	err := r.do(ctx, s, together, spent)
	elapsed, total := time.Since(start), time.Duration(0)
	for _, d := range spent {
		total += d
	}
	if s.kind == onDevice {
		elapsed = total
	}
	for i, d := range spent {
		if s.owners[i] != noNode {
			times[s.owners[i]] += time.Duration(float64(elapsed) * float64(d) / float64(max(total, 1)))
		}
	}
	if total == 0 && s.nodes.Len() > 0 {
		times[s.nodes.From] += elapsed
	}
	return err
}

// bytes returns the memory of a value that is contiguous.
func (r *run) bytes(l *located) []byte {
	if l.bytes == 0 { // it may have no place
		return nil
	}
	return r.buffers[0][l.Buffer][l.Offset:][:l.bytes]
}

func (r *run) evaluate(s *step) error {
	in := make([]*graph.Tensor, len(s.operands))
	for i, l := range s.operands {
		in[i] = &graph.Tensor{Type: l.value.Type, Data: r.bytes(&l)}
	}
	out, err := r.graph.Nodes[s.nodes.From].Eval(in)
	for i, t := range out {
		copy(r.bytes(&s.results[i]), t.Data)
	}
	return err
}

// read returns a copy of a value.
func (r *run) read(l located) *graph.Tensor {
	if l.value.Dynamic {
		return cloned(r.dynamic[l.value], nil)
	}
	t := graph.NewTensor(l.value.Type)
	to, size := t.Layout(), t.DType.Size()
	for _, index := range t.Shape.Indices() {
		copy(t.Data[to.Offset(index...)*size:][:size], r.buffers[0][l.Buffer][l.Offset+l.Layout.Offset(index...)*size:])
	}
	return t
}
