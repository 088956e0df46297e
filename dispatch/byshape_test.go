package dispatch

import (
	"errors"
	"sync"
	"testing"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

func TestProgramsByShapeAreReusedAndEvicted(t *testing.T) {
	machine, _, err := Host("")
	if err != nil {
		t.Fatal(err)
	}
	cache := &programCache{options: Options{Threads: 1, MaxMemory: graph.DefaultMaxMemory}, machine: machine}
	negate := func(length int) (built bool) {
		x := graph.NewTensor(graph.Float32(length))
		graph.Elements[float32](x)[length-1] = 1
		out, err := (&engine{ctx: t.Context(), byShape: cache}).Graph(uint64(length), func() *graph.Graph {
			g, _, _ := alone(opr.ElemwiseOf(opr.Neg), []*graph.Tensor{x})
			built = true
			return g
		}, []*graph.Tensor{x})
		if err != nil || graph.Elements[float32](out[0])[length-1] != -1 {
			t.Errorf("length %d gave %v and %v", length, out, err)
		}
		return built
	}
	if !negate(1) || negate(1) {
		t.Error("a shape must be compiled once")
	}
	first := cache.find(1)
	var running sync.WaitGroup
	for i := range 4 {
		running.Go(func() {
			for length := range mostPrograms {
				negate(2 + length + 7*i)
			}
		})
	}
	running.Wait()
	x := graph.NewTensor(graph.Float32(1))
	if err := first.Run(t.Context(), []*graph.Tensor{x}, []*graph.Tensor{graph.NewTensor(x.Type)}); !errors.Is(err, ErrClosed) || len(cache.programs) != mostPrograms {
		t.Errorf("the oldest program gave %v, and %d are kept: want it closed, and %d", err, len(cache.programs), mostPrograms)
	}
	if err := cache.close(); err != nil {
		t.Error(err)
	}
}
