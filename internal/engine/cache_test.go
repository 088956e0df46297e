package engine

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/layoutopt/layoutopt/dispatch"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

// counted is a program that notes how often it is closed.
type counted struct {
	bytes  int
	closed atomic.Int32
}

func (c *counted) HeldBytes() int { return c.bytes }

func (c *counted) Close() error {
	c.closed.Add(1)
	return nil
}

// watched is a cache whose programs take as many bytes as their keys.
type watched struct {
	*cache[*counted]
	t        *testing.T
	compiled []uint64
}

func (w *watched) hold(key uint64) *entry[*counted] {
	e, err := w.acquire(w.t.Context(), key, func(context.Context) (*counted, error) {
		w.compiled = append(w.compiled, key)
		return &counted{bytes: int(key)}, nil
	})
	if err != nil || e.program.closed.Load() != 0 {
		w.t.Errorf("key %d: got a closed program, or %v", key, err)
	}
	return e
}

func TestCacheEvictsTheLeastRecentlyUsed(t *testing.T) {
	for _, c := range []struct {
		least, programs int
		bytes           int64
		keys, want      []uint64
	}{
		{1, 2, 100, []uint64{1, 2, 1, 3, 1, 2, 1}, []uint64{1, 2, 3, 2}},
		{1, 9, 10, []uint64{4, 5, 4, 6, 4, 5, 20, 20, 5}, []uint64{4, 5, 6, 5, 20, 5}},
		{2, 9, 10, []uint64{20, 30, 20, 1, 2, 3, 1, 2, 20}, []uint64{20, 30, 1, 2, 3, 20}},
	} {
		w := &watched{cache: newCache[*counted](c.least, c.programs, c.bytes), t: t}
		for _, key := range c.keys {
			w.release(w.hold(key))
		}
		if !slices.Equal(w.compiled, c.want) {
			t.Errorf("it compiled %v, want %v", w.compiled, c.want)
		}
	}
}

func TestCacheClosesEachProgramOnceItIsUnused(t *testing.T) {
	w := &watched{cache: newCache[*counted](1, 1, 100), t: t}
	first, second := w.hold(1), w.hold(2)
	w.release(second)
	if first.program.closed.Load() != 0 {
		t.Error("a program was closed while it ran")
	}
	w.release(first)
	if first.program.closed.Load() != 1 || second.program.closed.Load() != 0 {
		t.Error("only the evicted program must be closed")
	}
	if err := w.close(); err != nil || first.program.closed.Load() != 1 || second.program.closed.Load() != 1 {
		t.Errorf("both must be closed once (%v)", err)
	}
	if _, err := w.acquire(t.Context(), 2, nil); !errors.Is(err, dispatch.ErrClosed) {
		t.Errorf("after close: got %v", err)
	}
}

func TestServerCacheCompilesEachKeyOnce(t *testing.T) {
	w := &watched{cache: newCache[*counted](1, 2, 100), t: t}
	var running sync.WaitGroup
	for i := range uint64(32) {
		running.Go(func() { w.release(w.hold(i % 2)) })
	}
	running.Wait()
	if len(w.compiled) != 2 {
		t.Errorf("it compiled %v", w.compiled)
	}
}

func TestServerCacheCompilesOnWhenItsCallerLeaves(t *testing.T) {
	w := &watched{cache: newCache[*counted](1, 2, 100), t: t}
	resume := make(chan struct{})
	leave := func(key uint64) {
		ctx, cancel := context.WithCancel(t.Context())
		_, err := w.acquire(ctx, key, func(lifetime context.Context) (*counted, error) {
			cancel()
			select {
			case <-resume:
			case <-lifetime.Done():
			}
			return new(counted), lifetime.Err()
		})
		if !errors.Is(err, context.Canceled) {
			t.Errorf("got %v, want it cancelled", err)
		}
	}
	leave(1)
	resume <- struct{}{}
	if w.release(w.hold(1)); w.compiled != nil {
		t.Error("it was compiled again")
	}
	leave(2)
	if err := w.close(); err != nil { // which would wait for ever unless it stopped that one
		t.Error(err)
	}
}

func TestSubgraphsAreCompiledOnce(t *testing.T) {
	s, built := newSubgraphs("", dispatch.Options{Threads: 1}), 0
	x := graph.TensorOf([]float32{1, -2}, 2)
	for range 2 {
		out, err := s.run(t.Context(), 1, func() *graph.Graph {
			g := new(graph.Graph)
			n, _ := g.Add("y", opr.ElemwiseOf(opr.Neg), g.AddInput("x", x.Type))
			g.AddOutput(n.Outputs[0])
			built++
			return g
		}, []*graph.Tensor{x})
		if err != nil || built != 1 || !slices.Equal(out[0].Float64s(), []float64{-1, 2}) {
			t.Fatalf("got %v and %v, and built %d graphs", out, err, built)
		}
	}
	if err := s.programs.close(); err != nil {
		t.Error(err)
	}
}
