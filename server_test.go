package layoutopt_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/layoutopt/layoutopt"
	"github.com/layoutopt/layoutopt/dispatch"
	"github.com/layoutopt/layoutopt/graph"
)

func TestServerGoroutinesShareOneProgram(t *testing.T) {
	const callers, rounds, distinctInputs = 64, 10, 5
	p := compile(t, load(t, block), layoutopt.WithThreads(4), layoutopt.WithShape("image", 4, 3, 32, 32))
	var inputs, want [distinctInputs][]*layoutopt.Tensor
	for i := range inputs {
		var err error
		inputs[i] = noise(p, uint64(i))
		want[i], err = p.Run(t.Context(), inputs[i]...)
		check(t, err)
	}
	var running sync.WaitGroup
	for g := range callers {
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

// A leak shows in every batch of rounds. What the runtime takes for itself, such as a new thread's
// stack, shows in few.
func TestServerCompileAndCloseLeakNothing(t *testing.T) {
	const batches, rounds = 10, 100
	m := savedBlock(t, layoutopt.WithThreads(2))
	inputs := noise(compile(t, m), 1)
	growth, before := map[resource][]int64{}, measureResources(t)
	for range batches {
		for range rounds {
			_, err := runOnce(t.Context(), m, inputs, layoutopt.WithThreads(2))
			check(t, err)
		}
		after := measureResources(t)
		for r := range after {
			growth[r] = append(growth[r], after[r]-before[r])
		}
		before = after
	}
	for r, amounts := range growth {
		if slices.Min(amounts) >= rounds {
			t.Errorf("%s grew in each batch of %d rounds, by %v", r, rounds, amounts)
		}
	}
}

// resource is counted in units of which a leak would take at least one a round.
type resource string

const (
	goroutines resource = "goroutines"
	heap       resource = "the heap, in words,"
	codePages  resource = "executable pages"
	dataPages  resource = "other pages outside the heap"
)

// measureResources counts pages only where Linux lists them.
func measureResources(t *testing.T) map[resource]int64 {
	t.Helper()
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties the pools
	runtime.ReadMemStats(&stats)
	held := map[resource]int64{goroutines: int64(runtime.NumGoroutine()), heap: int64(stats.HeapAlloc / 8)}
	maps, err := os.ReadFile("/proc/self/maps")
	if err != nil {
		return held
	}
	pageSize := uint64(os.Getpagesize())
	held[dataPages] = -int64(stats.Sys / pageSize)
	for line := range strings.Lines(string(maps)) {
		var from, to uint64
		var permissions string
		_, err := fmt.Sscanf(line, "%x-%x %s", &from, &to, &permissions)
		check(t, err)
		if strings.Contains(permissions, "x") {
			held[codePages] += int64((to - from) / pageSize)
		} else if strings.Contains(permissions, "r") {
			held[dataPages] += int64((to - from) / pageSize)
		}
	}
	return held
}
