package layoutopt_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt"
)

// oneNode returns a model whose node y, with those keys, reads the input x.
func oneNode(t *testing.T, input, keys string) *layoutopt.Model {
	t.Helper()
	m, err := layoutopt.LoadBytes(fmt.Appendf(nil, "{version: 1, inputs: [{name: x, %s}], nodes: [{name: y, inputs: [x], %s}], outputs: [y]}", input, keys))
	check(t, err)
	return m
}

func TestPortableCodeTakesWhatWouldSwampAGenerator(t *testing.T) {
	for keys, input := range map[string]string{
		"op: ConvBias, channels: 2, kernel: 3, pad: 1":                 "shape: [1000000, 1, 1, 1]",
		"op: Resize, size: [1000000, 1]":                               "shape: [1, 1, 3, 1]",
		"op: ConvBias, channels: 1, kernel: 1":                         "shape: [1, 1100000, 1, 1]",
		"op: Pad, before: [1], after: [0]":                             "shape: [1100000]",
		"op: Resize, size: [4003, 4001]":                               "shape: [1, 1, 2, 2]",
		"op: Softmax":                                                  "shape: [1, 100000000]",
		"op: Elemwise, steps: [" + strings.Repeat("tanh, ", 100) + "]": "shape: [64]",
	} {
		for _, n := range compile(t, oneNode(t, input, keys)).Graph().Nodes {
			if n.Name == "y" && !strings.HasSuffix(n.Plan.Kernel, "/go") {
				t.Errorf("%s: got kernel %s", keys, n.Plan.Kernel)
			}
		}
	}
}

func TestVastWindows(t *testing.T) {
	for _, keys := range []string{
		"op: ConvBias, channels: 8, kernel: 3, stride: 16777216, pad: 16777216",
		"op: Depthwise, kernel: 3, dilation: 16777216, pad: 16777216",
		"op: ConvolutionBackwardData, channels: 8, kernel: 3, stride: 16777216, pad: 8388608",
	} {
		m := oneNode(t, "shape: [1, 8, 2, 2]", keys)
		p := compile(t, m)
		checkAgainstEval(t, p, m, noise(p, 1))
	}
	// In some formats this would take days, which must not keep it from being planned in another.
	_, err := layoutopt.Optimize(t.Context(), oneNode(t, "shape: [1, 2, 100000000, 1]", "op: Depthwise, kernel: [3, 1], dilation: 16777216"))
	check(t, err)
	p := compile(t, oneNode(t, "shape: [1, 1, 2, 2]", "op: Pooling, mode: max, kernel: 16777216, pad: 8388608"))
	out, err := p.Run(t.Context(), layoutopt.TensorOf([]float32{1, 4, 2, 3}, 1, 1, 2, 2))
	if check(t, err); fmt.Sprint(out[0].Float64s()) != "[4 4 4 4 4 4 4 4 4]" {
		t.Errorf("got %v, want the greatest everywhere", out[0].Float64s())
	}
}

// The tensors of these models are within the limit, but not what their kernels would add.
func TestMemoryIsRefusedBeforeItIsTaken(t *testing.T) {
	const limit = 64 << 20
	for keys, input := range map[string]string{
		"op: Pad, before: [1], after: [0], border: reflect": "shape: [12000000], dtype: uint8",
		"op: Resize, size: [16000000, 1]":                   "shape: [1, 1, 2, 1], scale: 1",
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := layoutopt.Compile(t.Context(), oneNode(t, input, keys), layoutopt.WithMaxMemory(limit), layoutopt.WithThreads(1))
		runtime.ReadMemStats(&after)
		if wantError(t, err, "it needs at least"); after.TotalAlloc-before.TotalAlloc > limit/8 {
			t.Errorf("%s: it allocated %d bytes", keys, after.TotalAlloc-before.TotalAlloc)
		}
	}
}
