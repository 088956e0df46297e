//go:build cgo && unix

package opencl_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt"
	_ "github.com/layoutopt/layoutopt/dispatch/opencl"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/opencl"
	"github.com/layoutopt/layoutopt/internal/testutil/gputest"
	"github.com/layoutopt/layoutopt/profiles"
)

func TestRandomGraphs(t *testing.T) {
	gputest.OpenOpenCL(t)
	count, motifs := 1, 1
	if gputest.Exhaustive() {
		count, motifs = 5, 3
	}
	var machines []profiles.Machine
	for _, gpu := range []string{"", "mali-g71", "mali-g76", "mali-g77", "mali-g72"} {
		machines = append(machines, profiles.Machine{Target: profiles.OpenCL, GPU: gpu})
	}
	gputest.RandomGraphs(t, count, motifs, machines...)
}

// No OpenCL kernel has run on a GPU, so only the CPU can take the place of one.
func TestFaultyKernelsGiveWayToTheCPU(t *testing.T) {
	spy := &gputest.Spy{Skips: func(kernel string) bool { return strings.HasPrefix(kernel, "pool_") }}
	spy.Register(t, gputest.OpenOpenCL(t), graph.OpenCL, opencl.Open)
	m, err := layoutopt.LoadBytes([]byte("{version: 1, inputs: [{name: x, shape: [1, 1, 2, 4]}], outputs: [y], nodes: [{name: y, op: Pooling, mode: max, kernel: 2, stride: 2, inputs: x}]}"))
	if err != nil {
		t.Fatal(err)
	}
	notices := ""
	p, err := layoutopt.Compile(t.Context(), m, layoutopt.WithTarget(profiles.OpenCL), layoutopt.WithNotices(func(n string) { notices += n }))
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	y, err := p.Run(t.Context(), layoutopt.TensorOf([]float32{1, 2, 3, 4, 8, 7, 6, 5}, 1, 1, 2, 4))
	if err != nil || !slices.Equal(y[0].Float64s(), []float64{8, 6}) || !strings.Contains(notices, "pool kernels failed a known-answer check") {
		t.Errorf("got %v and %v, with the notices %q", y, err, notices)
	}
}
