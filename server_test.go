package layoutopt_test

import (
	"context"
	"errors"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/layoutopt/layoutopt"
	"github.com/layoutopt/layoutopt/dispatch"
	"github.com/layoutopt/layoutopt/graph"
)

func TestServerGoroutinesShareOneProgram(t *testing.T) {
	const goroutines, rounds, distinctInputs = 64, 10, 5
	p := compile(t, load(t, block), layoutopt.WithThreads(4), layoutopt.WithShape("image", 4, 3, 32, 32))
	var inputs, want [distinctInputs][]*layoutopt.Tensor
	for i := range inputs {
		var err error
		inputs[i] = noise(p, uint64(i))
		want[i], err = p.Run(t.Context(), inputs[i]...)
		check(t, err)
	}
	var running sync.WaitGroup
	for g := range goroutines {
		running.Go(func() {
			for round := range rounds {
				i := (g + round) % distinctInputs
				if got, err := p.Run(t.Context(), inputs[i]...); err != nil || !sameBytes(got, want[i]) {
					t.Errorf("goroutine %d, round %d: the result differs (error %v)", g, round, err)
					return
				}
			}
		})
	}
	running.Wait()
}

func TestServerGoroutinesShareOneModel(t *testing.T) {
	m := load(t, block)
	first := compile(t, m)
	inputs := noise(first, 1)
	want, err := first.Run(t.Context(), inputs...)
	check(t, err)
	var running sync.WaitGroup
	for range 8 {
		running.Go(func() {
			if got, err := runOnce(t.Context(), m, inputs); err != nil || !sameBytes(got, want) {
				t.Errorf("the result differs (error %v)", err)
			}
		})
	}
	running.Wait()
}

func runOnce(ctx context.Context, m *layoutopt.Model, inputs []*layoutopt.Tensor, o ...layoutopt.Option) ([]*layoutopt.Tensor, error) {
	p, err := layoutopt.Compile(ctx, m, o...)
	if err != nil {
		return nil, err
	}
	outputs, err := p.Run(ctx, inputs...)
	return outputs, errors.Join(err, p.Close())
}

func TestServerCancellingStopsARunBetweenOperators(t *testing.T) {
	m := load(t, block)
	p := compile(t, m)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	seen := 0
	err := p.Observe(ctx, noise(p, 1), p.NewOutputs(), func(*graph.Value, *layoutopt.Tensor) {
		seen++
		cancel()
	})
	if !errors.Is(err, context.Canceled) || seen != 1 {
		t.Errorf("got error %v after %d operators, want it cancelled after 1", err, seen)
	}
	checkAgainstEval(t, p, m, noise(p, 2))
}

func TestServerCloseWaitsForRuns(t *testing.T) {
	p := compile(t, load(t, block))
	inputs := noise(p, 1)
	want, err := p.Run(t.Context(), inputs...)
	check(t, err)
	var started, running sync.WaitGroup
	for range 8 {
		started.Add(1)
		running.Go(func() {
			got, err := p.Run(t.Context(), inputs...)
			started.Done()
			for err == nil && sameBytes(got, want) {
				got, err = p.Run(t.Context(), inputs...)
			}
			if !errors.Is(err, dispatch.ErrClosed) {
				t.Errorf("a run gave neither the result nor %q, but error %v", dispatch.ErrClosed, err)
			}
		})
	}
	started.Wait()
	check(t, p.Close())
	running.Wait()
}

func TestServerCompileAndCloseLeakNothing(t *testing.T) {
	const rounds = 1000
	m := savedBlock(t, layoutopt.WithThreads(2))
	inputs := noise(compile(t, m), 1)
	repeat := func(rounds int) {
		for range rounds {
			_, err := runOnce(t.Context(), m, inputs, layoutopt.WithThreads(2))
			check(t, err)
		}
	}
	repeat(20)
	before := measureFootprint(t)
	repeat(rounds)
	after := measureFootprint(t)
	// A goroutine that has said it is done may not have gone yet.
	for tries := 0; after.goroutines > before.goroutines && tries < 100; tries++ {
		time.Sleep(10 * time.Millisecond)
		after = measureFootprint(t)
	}
	// A program's arena and weights each take over 4 KiB, and its plan alone far over 256 bytes.
	if after.goroutines > before.goroutines || after.code > before.code ||
		after.heap > before.heap+rounds*256 || after.outsideHeap > before.outsideHeap+rounds*2048 {
		t.Errorf("%d rounds went from %+v to %+v", rounds, before, after)
	}
}

// footprint counts goroutines and bytes. Pages are counted only where Linux lists them.
type footprint struct {
	goroutines              int
	heap, code, outsideHeap uint64
}

func measureFootprint(t *testing.T) footprint {
	t.Helper()
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties the pools
	runtime.ReadMemStats(&stats)
	f := footprint{goroutines: runtime.NumGoroutine(), heap: stats.HeapAlloc}
	maps, err := os.ReadFile("/proc/self/maps")
	if err != nil {
		return f
	}
	var mapped uint64
	for line := range strings.Lines(string(maps)) {
		fields := strings.Fields(line)
		from, to, _ := strings.Cut(fields[0], "-")
		start, errStart := strconv.ParseUint(from, 16, 64)
		end, errEnd := strconv.ParseUint(to, 16, 64)
		check(t, errors.Join(errStart, errEnd))
		switch permissions := fields[1]; {
		case permissions[2] == 'x':
			f.code += end - start
		case permissions[0] == 'r':
			mapped += end - start
		}
	}
	f.outsideHeap = mapped - min(stats.Sys, mapped)
	return f
}
