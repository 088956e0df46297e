//go:build cgo && unix

package opencl_test

import (
	"testing"

	_ "github.com/layoutopt/layoutopt/dispatch/opencl"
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
