//go:build cgo && unix

package opencl_test

import (
	"bytes"
	"testing"

	"github.com/layoutopt/layoutopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/seeded"
	"github.com/layoutopt/layoutopt/internal/testutil/gputest"
	"github.com/layoutopt/layoutopt/profiles"
)

func TestSession(t *testing.T) {
	gputest.OpenOpenCL(t)
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	m, err := layoutopt.LoadBytes([]byte(`{version: 1, inputs: [{name: x, shape: [1, 4, 3, -1]}],
nodes: [{name: y, op: ConvBias, inputs: [x], channels: 4, kernel: 1}], outputs: [y]}`))
	check(err)
	onGPU := layoutopt.WithTarget(profiles.OpenCL)
	s, err := layoutopt.NewSession(t.Context(), m, onGPU, layoutopt.WithMaxPrograms(1))
	check(err)
	for _, width := range []int{4, 7, 4} {
		p, err := layoutopt.Compile(t.Context(), m, onGPU, layoutopt.WithShape("x", 1, 4, 3, width))
		check(err)
		input := seeded.Tensor(graph.Float32(1, 4, 3, width), 1)
		want, err := p.Run(t.Context(), input)
		check(err)
		got, err := s.Run(t.Context(), input)
		if check(err); !bytes.Equal(got[0].Data, want[0].Data) {
			t.Errorf("at a width of %d the session differs from a program of its own", width)
		}
		check(p.Close())
	}
	check(s.Close())
}
