package layoutopt

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/layoutopt/layoutopt/graph"
)

// reference runs a plan on the reference evaluator, by the same rules as generated code.
type reference struct {
	graph  *graph.Graph
	closed atomic.Bool
}

func (r *reference) Run(ctx context.Context, in, out []*Tensor) error {
	return r.Observe(ctx, in, out, nil)
}

func (r *reference) Time(ctx context.Context, in, out []*Tensor, times []time.Duration) error {
	if len(times) != len(r.graph.Nodes) {
		return fmt.Errorf("got room for %d times, want %d", len(times), len(r.graph.Nodes))
	}
	finished := make(map[*graph.Node]time.Time, len(times))
	previous := time.Now()
	if err := r.Observe(ctx, in, out, func(v *graph.Value, _ *Tensor) { finished[v.Producer] = time.Now() }); err != nil {
		return err
	}
	for i, n := range r.graph.Nodes {
		times[i], previous = finished[n].Sub(previous), finished[n]
	}
	return nil
}

func (r *reference) Observe(ctx context.Context, in, out []*Tensor, observe func(*graph.Value, *Tensor)) error {
	if r.closed.Load() {
		return errors.New("the program is closed")
	}
	if err := checkBuffers("input", r.graph.Inputs, in); err != nil {
		return err
	}
	if err := checkBuffers("output", r.graph.Outputs, out); err != nil {
		return err
	}
	inputs := make(map[string]*Tensor, len(in))
	for i, port := range r.graph.Inputs {
		inputs[port.Name] = in[i]
	}
	outputs, err := r.graph.Eval(ctx, inputs, observe)
	if err != nil {
		return err
	}
	for i, port := range r.graph.Outputs {
		copy(out[i].Data, outputs[port.Name].Data)
	}
	return nil
}

func (r *reference) ArenaBytes() int { return 0 }

func (r *reference) Close() error {
	r.closed.Store(true)
	return nil
}
