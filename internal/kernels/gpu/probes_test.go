//go:build cgo && unix

package gpu_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/backend"
	"github.com/layoutopt/layoutopt/internal/testutil/gputest"
	"github.com/layoutopt/layoutopt/profiles"
)

// offered returns commands for all that a machine's catalog offers some layers.
func offered(t *testing.T, m profiles.Machine) (commands []backend.Command) {
	cases := slices.Concat(gputest.Layers(t, m, formats.NHWC, formats.NCHW)...)
	if m.Target == profiles.CUDA {
		cases = append(cases, gputest.PairedLayers(t, m.GPU)...)
	}
	var arena gputest.Arena
	for _, c := range cases {
		commands = append(commands, arena.Commands(c)...)
	}
	return commands
}

func TestEachUntriedAlgorithmIsChecked(t *testing.T) {
	for _, c := range []struct {
		machine profiles.Machine
		open    func(testing.TB) backend.Device
		want    string
	}{
		{profiles.Machine{Target: profiles.CUDA, GPU: "h100"}, gputest.OpenCUDA, "conv depthwise-dot depthwise-fused depthwise-planes depthwise-sum mma relayout-words"},
		{profiles.Machine{Target: profiles.OpenCL, GPU: "mali-g76"}, gputest.OpenOpenCL,
			"conv copy depthwise depthwise-dot depthwise-image direct elemwise matmul pool reduce relayout relayout-words resize warp"},
	} {
		t.Run(string(c.machine.Target), func(t *testing.T) {
			gputest.Slow(t)
			sound, commands := c.open(t).(*gpu.Device), offered(t, c.machine)
			if passed, err := sound.RunChecks(commands); err != nil || passed == 0 {
				t.Fatalf("%d checks passed on a sound device, and %v", passed, err)
			}
			// It finds the first's kernels in the cache.
			idle := gpu.NewDevice(&gputest.Spy{Driver: sound.Driver, Skips: func(string) bool { return true }})
			if _, err := idle.RunChecks(commands); !errors.Is(err, backend.ErrLacksKernel) || !strings.Contains(err.Error(), " gave ") || idle.Faulty() != c.want {
				t.Errorf("a device that runs nothing gives %v, and is without %q, want %q", err, idle.Faulty(), c.want)
			}
			c.machine.Without = idle.Faulty()
			for _, command := range slices.Concat(gputest.Layers(t, c.machine, formats.NHWC, formats.NCHW)...) {
				algorithm := gpu.Algorithm(new(gputest.Arena).Commands(command)[0])
				if slices.Contains(strings.Fields(c.want), string(algorithm)) {
					t.Fatalf("%s is still offered", command.Kernel)
				}
			}
		})
	}
}
