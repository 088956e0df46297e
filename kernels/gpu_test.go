//go:build cgo && unix

package kernels

import (
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/backend"
	"github.com/layoutopt/layoutopt/internal/testutil/gputest"
	_ "github.com/layoutopt/layoutopt/kernels/cuda"
	_ "github.com/layoutopt/layoutopt/kernels/opencl"
)

func TestGPUsMatchTheReference(t *testing.T) {
	for device, open := range map[graph.Device]func(testing.TB) backend.Device{graph.CUDA: gputest.OpenCUDA, graph.OpenCL: gputest.OpenOpenCL} {
		t.Run(string(device), func(t *testing.T) {
			open(t)
			names := []string{"depthwise"}
			if gputest.Exhaustive() {
				names = append(names, "8-bit", "backward", "warp", "relayout")
			}
			for _, name := range names {
				matchVariants(t, samples(formats.NHWC)[name], Options{Device: device}, 1)
			}
		})
	}
}
