// Package dispatch runs planned graphs: it binds each node to its kernel, lays the tensors out in
// one arena, and shares the work between threads.
//
// GPU back ends are opted into by importing dispatch/cuda or dispatch/opencl.
package dispatch

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/pages"
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/codegen"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/threadpool"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/backend"
)

// Program is a compiled graph. It is safe for concurrent use: each run takes an arena of its own,
// and one that finds the worker threads taken runs on its caller's alone, with the same result.
type Program struct {
	graph       *graph.Graph
	steps       []step
	arenaBytes  int
	cpu         *codegen.Program
	threads     *threadpool.Pool
	device      backend.Program
	heldBytes   int
	deviceBytes int
	// bodies holds those of its Ifs and Loops, which run one at a time in innerBytes of the arena.
	bodies     []body
	innerBytes int
	// cycles is about what a run takes one thread. A brief one would be over before another was awake.
	cycles     float64
	isBrief    bool
	nodeLabels bool
	// These are for dynamic nodes.
	maxMemory   int64
	runSubgraph func(context.Context, uint64, func() *graph.Graph, []*graph.Tensor) ([]*graph.Tensor, error)
	// shared, if not nil, has the threads and the arenas, and constants are those that it has given their own buffers.
	shared    *Shared
	isOpen    bool
	constants [][]byte

	// open is read-locked by each run, so that Close waits for them.
	open   sync.RWMutex
	closed bool

	mu   sync.Mutex
	idle []*run
}

// ErrClosed is the error of a run after Close.
var ErrClosed = errors.New("the program is closed")

// Graph returns the plan that was compiled. It must not be changed.
func (p *Program) Graph() *graph.Graph { return p.graph }

// HeldBytes returns about how much host memory the constants and one arena take.
func (p *Program) HeldBytes() int { return p.heldBytes }

// OwnBytes returns about how much of [Program.HeldBytes] is for this program alone. One that was compiled with
// [Options.Open] and [Options.Shared] has only its calls and tables to itself.
func (p *Program) OwnBytes() int {
	if p.shared == nil || !p.isOpen {
		return p.heldBytes + p.deviceBytes
	}
	const stepBytes, nodeBytes = 128, 8
	total := p.cpu.OwnBytes() + len(p.steps)*stepBytes + len(p.graph.Nodes)*nodeBytes
	for _, b := range p.bodies {
		total += b.OwnBytes()
	}
	return total
}

// ArenaBytes returns the host memory that one run takes for its tensors and its threads' scratch.
func (p *Program) ArenaBytes() int {
	return p.arenaBytes + p.threads.Size()*p.scratchBytes() + p.innerBytes
}

// Run computes out from in. Both are in the order of the graph's ports and the formats of their
// values, and no output may overlap another tensor. Cancelling ctx stops it between operators.
// Once an arena exists it allocates nothing, unless a node is left to the reference evaluator,
// or is dynamic. The tensor for a dynamic output may be of any shape: Run gives it the result's,
// and a new buffer if its own is too short.
func (p *Program) Run(ctx context.Context, in, out []*graph.Tensor) (err error) {
	defer panics.Catch(&err)
	return p.execute(ctx, in, out, probes{})
}

// Time is Run that also sets times[i] to what node i of [graph.Graph.AllNodes] took, in all its trips.
// An If or a Loop has none of its own.
func (p *Program) Time(ctx context.Context, in, out []*graph.Tensor, times []time.Duration) (err error) {
	defer panics.Catch(&err)
	nodes := len(p.graph.Nodes)
	if len(p.bodies) > 0 {
		nodes = p.bodies[len(p.bodies)-1].nodes.To
	}
	if len(times) != nodes {
		return fmt.Errorf("got room for %d times, want one for each of %d nodes", len(times), nodes)
	}
	clear(times)
	return p.execute(ctx, in, out, probes{times: times})
}

// Observe is Run that also shows a copy of each value that is ever whole in the host's memory.
func (p *Program) Observe(ctx context.Context, in, out []*graph.Tensor, observe func(*graph.Value, *graph.Tensor)) (err error) {
	defer panics.Catch(&err)
	return p.execute(ctx, in, out, probes{observe: observe})
}

// TimeDevice is Run that returns the time of the GPU's kernels, by the GPU's clock. They run as they
// always do, and transfers are left out. It is 0 for a plan that has none.
func (p *Program) TimeDevice(ctx context.Context, in, out []*graph.Tensor) (elapsed time.Duration, err error) {
	defer panics.Catch(&err)
	err = p.execute(ctx, in, out, probes{kernelTime: &elapsed})
	return elapsed, err
}

// probes is what a run reports besides its outputs.
type probes struct {
	times      []time.Duration
	observe    func(*graph.Value, *graph.Tensor)
	kernelTime *time.Duration
}

func (p *Program) execute(ctx context.Context, in, out []*graph.Tensor, wanted probes) error {
	if err := p.check(in, out); err != nil {
		return err
	}
	p.open.RLock()
	defer p.open.RUnlock()
	if p.closed {
		return ErrClosed
	}
	r, err := p.take()
	if err != nil {
		return err
	}
	defer p.give(r)
	if err := r.findArena(); err != nil {
		return err
	}
	if err := r.checkOverlaps(in, out); err != nil {
		return err
	}
	r.attach(in, out)
	r.kernelTime = wanted.kernelTime
	if err := r.execute(ctx, wanted.times, wanted.observe); err != nil {
		if _, ok := errors.AsType[raw.IndexError](err); ok { // as a token that is not in the vocabulary is
			return &graph.InputError{Err: err}
		}
		return err
	}
	r.deliver(out)
	return nil
}

func (p *Program) take() (*run, error) {
	p.mu.Lock()
	last := len(p.idle) - 1
	if last >= 0 {
		r := p.idle[last]
		p.idle = p.idle[:last]
		p.mu.Unlock()
		return r, nil
	}
	p.mu.Unlock()
	return p.newRun()
}

func (p *Program) give(r *run) {
	r.attach(nil, nil)
	clear(r.dynamic)
	if p.shared != nil && r.memory != nil {
		p.shared.giveArena(r.memory)
		r.memory = nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, r)
}

// Close waits for the runs in progress, and frees the code, the weights, the arenas and the
// threads. None of them is garbage collected. Closing again does nothing.
func (p *Program) Close() (err error) {
	defer panics.Catch(&err)
	p.open.Lock()
	defer p.open.Unlock()
	if p.closed {
		return nil
	}
	p.closed = true
	for _, r := range p.idle {
		err = errors.Join(err, pages.Free(r.memory), r.closeStreams())
	}
	p.idle, err = nil, errors.Join(err, p.closeBodies())
	if p.device != nil {
		err = errors.Join(err, p.device.Close())
	}
	if p.cpu != nil {
		err = errors.Join(err, p.cpu.Close())
	}
	if p.cpu != nil && p.shared == nil {
		p.threads.Stop()
	}
	return err
}
