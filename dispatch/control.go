package dispatch

// The body of an If or a Loop is a program of its own. Its ports are given the memory of the node's
// operands and results, so nothing is copied on the way in or out, and its arena lies behind its owner's.

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
	"github.com/layoutopt/layoutopt/internal/region"
	"github.com/layoutopt/layoutopt/opr"
)

// A body is the program of one.
type body struct {
	*Program
	// nodes is where its own lie among AllNodes of its owner.
	nodes task.Span
}

// bindControl compiles a node's bodies. The step's number is that of the first.
func (c *compiler) bindControl(gr group) error {
	n, p := c.Nodes[gr.nodes.From], c.program
	s := c.referenceStep(gr)
	s.kind, s.number = onControl, len(p.bodies)
	for _, g := range n.Bodies() {
		first := len(c.Nodes)
		if len(p.bodies) > 0 {
			first = p.bodies[len(p.bodies)-1].nodes.To
		}
		inner := &compiler{Options: c.Options, ctx: c.ctx, choices: c.choices, packsLater: c.packsLater}
		inner.program = &Program{graph: g, threads: p.threads, shared: p.shared, maxMemory: p.maxMemory, runSubgraph: p.runSubgraph}
		if err := inner.compile(g); err != nil {
			return n.Errorf("%w", err)
		}
		p.bodies = append(p.bodies, body{inner.program, task.Span{From: first, To: first + len(g.AllNodes())}})
		p.cycles += region.Runs(n) * inner.program.cycles
		p.innerBytes = max(p.innerBytes, spareBytes(n)+inner.program.ArenaBytes())
		p.heldBytes += inner.program.heldBytes - inner.program.arenaBytes - inner.program.innerBytes
		if err := c.affordAll(); err != nil {
			return n.Errorf("%w", err)
		}
	}
	p.steps = append(p.steps, s)
	return nil
}

// spareBytes returns what a loop needs for its trip's number, and for a second copy of each carried value.
func spareBytes(n *graph.Node) int {
	loop, _ := n.Op.(opr.While)
	bytes := raw.CacheLine
	for _, v := range n.Outputs[:loop.Carried] {
		bytes += task.RoundUp(v.Bytes(), raw.CacheLine)
	}
	return bytes
}

func (p *Program) closeBodies() (err error) {
	for _, b := range p.bodies {
		err = errors.Join(err, b.Close())
	}
	return err
}

// runControl runs an If or a Loop. If times is not nil, it has room for AllNodes of the program.
func (r *run) runControl(ctx context.Context, s *step, times []time.Duration) (err error) {
	n := r.graph.Nodes[s.nodes.From]
	switch op := n.Op.(type) {
	case opr.If:
		err = r.runIf(ctx, op, s, times)
	case opr.While:
		err = r.runLoop(ctx, op, s, times)
	}
	if err != nil && !errors.Is(err, ctx.Err()) {
		return n.Errorf("%w", err)
	}
	return err
}

// enter gives body i its memory, and the node's operands and results as its ports. It also returns its part of times.
func (r *run) enter(i int, s *step, memory []byte, times []time.Duration) (*run, []time.Duration) {
	inner, nodes := r.inner[i], r.bodies[i].nodes
	inner.kernelTime, inner.alone = r.kernelTime, r.alone
	inner.occupy(memory)
	for j := range s.operands {
		inner.setPort(j, r.bytes(&s.operands[j]))
	}
	for j := range s.results {
		inner.setPort(len(s.operands)+j, r.bytes(&s.results[j]))
	}
	if times != nil {
		times = times[nodes.From:nodes.To]
	}
	return inner, times
}

func (r *run) port(i int) []byte { return r.buffers[0][firstPort+task.Buffer(i)] }

func (r *run) setPort(i int, data []byte) {
	for _, table := range r.buffers {
		table[firstPort+task.Buffer(i)] = data
	}
}

func (r *run) runIf(ctx context.Context, op opr.If, s *step, times []time.Duration) error {
	taken, err := op.Branch(r.bytes(&s.operands[0])[0] != 0)
	if err != nil {
		return err
	}
	inner, times := r.enter(s.number+taken, s, r.innerMemory, times)
	defer inner.attach(nil, nil)
	return inner.execute(ctx, times, nil)
}

// runLoop has the trips write each carried value to its result and to a spare copy in turn.
func (r *run) runLoop(ctx context.Context, op opr.While, s *step, times []time.Duration) error {
	spare := r.innerMemory[:spareBytes(r.graph.Nodes[s.nodes.From])]
	inner, times := r.enter(s.number, s, r.innerMemory[len(spare):], times)
	defer inner.attach(nil, nil)
	limit, firstOutput := int64(binary.NativeEndian.Uint64(inner.port(0))), len(s.operands)
	inner.setPort(0, spare[:8])
	var stacks [][]byte
	if op.Trips == 0 {
		stacks = make([][]byte, len(s.results)-op.Carried)
	}
	trips := int64(0)
	for ; trips < limit && inner.port(1)[0] != 0; trips++ {
		if err := errors.Join(op.CheckTrips(trips+1, false), r.grow(stacks, op, trips+1)); err != nil {
			return err
		}
		binary.NativeEndian.PutUint64(spare, uint64(trips))
		free := spare[raw.CacheLine:]
		for i := range s.results {
			to := r.bytes(&s.results[i])
			switch {
			case i >= op.Carried && stacks != nil:
				to = stacks[i-op.Carried]
				to = to[len(to)/int(trips+1)*int(trips):]
			case i >= op.Carried:
				to = to[len(to)/op.Trips*int(trips):][:len(to)/op.Trips]
			case trips%2 == 1:
				to, free = free[:len(to)], free[task.RoundUp(len(to), raw.CacheLine):]
			}
			inner.setPort(firstOutput+i, to)
		}
		if err := inner.execute(ctx, times, nil); err != nil {
			return err
		}
		for i := range op.Carried {
			inner.setPort(1+i, inner.port(firstOutput+i))
		}
	}
	for i := 0; trips%2 == 0 && i < op.Carried; i++ {
		copy(r.bytes(&s.results[i]), inner.port(1+i))
	}
	for i, data := range stacks {
		v := s.results[op.Carried+i].value
		r.setDynamic(v, &graph.Tensor{Type: v.Reshaped(slices.Concat(formats.Shape{int(trips)}, v.Shape[1:])...), Data: data})
	}
	return op.CheckTrips(trips, true)
}

// grow gives the dynamic results of a loop room for so many trips.
func (r *run) grow(stacks [][]byte, op opr.While, trips int64) error {
	held := int64(r.heldBytes)
	for i, data := range stacks {
		size := op.Body.Outputs[op.Carried+i].Value.Bytes()
		held += trips * int64(size)
		if held > r.maxMemory {
			return fmt.Errorf("what it gathers in %d trips is over the memory limit of %d bytes", trips, r.maxMemory)
		}
		if cap(data)-len(data) < size {
			data = append(raw.Aligned(size + len(data) + int(min(int64(len(data)), r.maxMemory-held)))[:0], data...)
		}
		stacks[i] = data[:len(data)+size]
	}
	return nil
}
