package dispatch

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

// Neither a wide window, nor a long stride, nor a large fibre, nor many axes leave a node to plain Go.
func TestLargeAttributesKeepGeneratedKernels(t *testing.T) {
	d := &draw{Rand: rand.New(rand.NewPCG(1, 1))}
	along := func(kernel, stride int) opr.Window {
		return opr.WindowOf(opr.Slide{Kernel: 1, Stride: 1, Dilation: 1}, opr.Slide{Kernel: kernel, Stride: stride, Dilation: 1, Pad: [2]int{kernel / 2, kernel / 2}})
	}
	signal, axes := []graph.Type{graph.Float32(1, 16, 1, 300)}, []graph.Type{graph.Float32(2, 3, 4, 5, 16), graph.Float32(2, 1, 4, 1, 16)}
	for name, c := range map[string]struct {
		op graph.Op
		in []graph.Type
	}{
		"dense":                {opr.ConvBias{Conv: d.filter(along(1025, 1), 1, 16, 16, 16)}, signal},
		"grouped":              {opr.ConvBias{Conv: d.filter(along(128, 1), 2, 16, 16, 8)}, signal},
		"depthwise":            {opr.Depthwise{Conv: d.filter(along(1025, 3), 16, 16, 16, 1)}, signal},
		"pooling":              {opr.Pooling{Mode: opr.AveragePool, Window: along(257, 1)}, signal},
		"transposed":           {opr.ConvolutionBackwardData{Conv: d.filter(along(512, 128), 1, 16, 16, 16)}, signal},
		"transposed depthwise": {opr.ConvolutionBackwardData{Conv: d.filter(along(64, 32), 16, 16, 16, 1)}, signal},
		"volume":               {opr.Normalize{Axes: []int{2, 3, 4}, Epsilon: 1}, []graph.Type{graph.Float32(1, 4, 160, 160, 160)}},
		"sum":                  {opr.Reduce{Mode: opr.ReduceSum, Axes: []int{0}}, []graph.Type{graph.Float32(1 << 22)}},
		"broadcast":            {opr.ElemwiseOf(opr.Add), axes},
	} {
		out, err := c.op.Infer(c.in)
		if err != nil {
			t.Fatal(err)
		}
		forEachMachine(t, func(t *testing.T, m machine) {
			site := profiles.Site{Op: c.op, Format: formats.Plain(formats.NCHW), In: c.in, Out: out, Device: graph.CPU, From: graph.CPU}
			k, _ := m.catalogue(t).Kernel(site)
			if m.isa != asm.Go && !strings.Contains(k.Name, string(m.isa.Base())) {
				t.Errorf("%s runs on %q", name, k.Name)
			}
		})
	}
}
