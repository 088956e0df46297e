//go:build cgo && unix

package cuda_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/layoutopt/layoutopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/seeded"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/cuda"
	"github.com/layoutopt/layoutopt/internal/testutil/gputest"
	"github.com/layoutopt/layoutopt/profiles"
)

func session(t *testing.T, text string, options ...layoutopt.Option) *layoutopt.Session {
	m, err := layoutopt.LoadBytes([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	s, err := layoutopt.NewSession(t.Context(), m, options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func agree(t *testing.T, onGPU, onCPU *layoutopt.Session, shape ...int) {
	t.Helper()
	x := seeded.Tensor(graph.Float32(shape...), 1)
	got, err := onGPU.Run(t.Context(), x)
	want, failure := onCPU.Run(t.Context(), x)
	if err != nil || failure != nil {
		t.Fatal(err, failure)
	}
	if !cmp.Equal(got[0].Float64s(), want[0].Float64s(), cmpopts.EquateApprox(1e-4, 1e-4)) {
		t.Errorf("at %v the result is wrong", shape)
	}
}

func TestASessionHoldsItsWeightsOnce(t *testing.T) {
	const model = "{version: 1, inputs: [{name: x, shape: [1, 64, 2, -1]}], outputs: [y], nodes: [{name: y, op: ConvBias, inputs: x, channels: 64, kernel: 1}]}"
	const weights = 64 * 64 * 4
	t.Setenv(cuda.OverlapVariable, "off")
	spy := new(gputest.Spy)
	spy.Register(t, gputest.OpenCUDA(t), graph.CUDA, cuda.Open)
	onGPU, onCPU := session(t, model, layoutopt.WithTarget(profiles.CUDA), layoutopt.WithMaxPrograms(2)), session(t, model)
	for _, width := range []int{4, 5, 6} { // the last evicts the first, which uploaded them
		agree(t, onGPU, onCPU, 1, 64, 2, width)
		if held := spy.Held.Load(); held < weights || held >= 2*weights {
			t.Errorf("at width %d the device holds %d bytes, for weights of %d", width, held, weights)
		}
	}
	if err := onGPU.Close(); err != nil || spy.Held.Load() != 0 {
		t.Errorf("%d bytes are left, and %v", spy.Held.Load(), err)
	}
}

func TestAFaultyAlgorithmGivesWay(t *testing.T) {
	const model = `{version: 1, inputs: [{name: x, shape: [1, 32, 14, 14]}], outputs: [y], nodes: [
  {name: d, op: Depthwise, inputs: x, kernel: 3, pad: 1}, {name: y, op: Pooling, mode: average, global: true, inputs: d}]}`
	t.Setenv(cuda.OverlapVariable, "off")
	spy := &gputest.Spy{Skips: func(kernel string) bool { return strings.HasPrefix(kernel, "depthwise_sum_") }}
	spy.Register(t, gputest.OpenCUDA(t), graph.CUDA, cuda.Open)
	var notices []string
	onGPU := session(t, model, layoutopt.WithTarget(profiles.CUDA), layoutopt.WithPrefer("NHWC"), layoutopt.WithNotices(func(n string) { notices = append(notices, n) }))
	agree(t, onGPU, session(t, model), 1, 32, 14, 14)
	if !slices.ContainsFunc(notices, func(n string) bool { return strings.Contains(n, "depthwise-sum kernels failed a known-answer check") }) {
		t.Errorf("the notices are %q", notices)
	}
}
