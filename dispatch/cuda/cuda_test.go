//go:build cgo && unix

package cuda_test

import (
	"testing"

	"github.com/layoutopt/layoutopt/dispatch"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/testutil/gputest"
	"github.com/layoutopt/layoutopt/profiles"
)

// present returns the machine that the tests run on. The double is taken for an H100.
func present(t *testing.T) profiles.Machine {
	gputest.OpenCUDA(t)
	m, err := dispatch.Host(graph.CUDA, "go")
	if err != nil {
		t.Fatal(err)
	}
	return profiles.Machine{Target: profiles.CUDA, GPU: "h100", ISA: "go", Capability: m.Capability}
}

func TestRandomGraphs(t *testing.T) {
	count, motifs := 1, 2
	if gputest.Exhaustive() {
		count, motifs = 8, 0
	}
	gputest.RandomGraphs(t, count, motifs, present(t))
}

func TestPairsOfNodesInOneKernel(t *testing.T) {
	count := 2
	if gputest.Exhaustive() {
		count = 16
	}
	gputest.Pairs(t, present(t), count)
}
