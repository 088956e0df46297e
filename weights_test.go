package layoutopt_test

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"weak"

	"github.com/layoutopt/layoutopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/seeded"
	"github.com/layoutopt/layoutopt/model"
	"github.com/layoutopt/layoutopt/opr"
)

// wide has convolutions whose Winograd forms are much larger than their weights.
const wide = `{version: 1, inputs: [{name: x, shape: [1, 96, 28, 28]}], outputs: [d], nodes: [
  {name: a, op: ConvBias, channels: 96, kernel: 3, pad: 1, inputs: x},
  {name: b, op: ConvBias, channels: 128, kernel: 3, pad: 1, inputs: a},
  {name: c, op: ConvBias, channels: 160, kernel: 3, pad: 1, inputs: b},
  {name: d, op: ConvBias, channels: 32, kernel: 1, inputs: c}]}`

func wideInput() *layoutopt.Tensor { return seeded.Tensor(graph.Float32(1, 96, 28, 28), 1) }

func loadText(t *testing.T, text string) *layoutopt.Model {
	t.Helper()
	m, err := layoutopt.LoadBytes([]byte(text))
	check(t, err)
	return m
}

func TestWeightsOutliveNeitherPackingNorTheirFile(t *testing.T) {
	g, err := loadText(t, wide).Graph(model.Options{})
	check(t, err)
	want, err := compile(t, loadText(t, wide)).Run(t.Context(), wideInput())
	check(t, err)
	for _, inSession := range []bool{false, true} {
		path := filepath.Join(t.TempDir(), "wide.onnx")
		check(t, model.SaveONNX(path, g))
		m := load(t, path)
		check(t, os.WriteFile(path, nil, 0o600))
		loaded, err := m.Graph(model.Options{})
		check(t, err)
		var weights []weak.Pointer[byte]
		for _, n := range loaded.Nodes {
			if conv, ok := n.Op.(opr.Convolver); ok {
				weights = append(weights, weak.Make(&conv.Common().Weight.Data[0]))
			}
		}
		s, err := layoutopt.NewSession(t.Context(), m)
		check(t, err)
		run := s.Run
		if !inSession {
			check(t, s.Close())
			run = compile(t, m).Run
		}
		for range 2 {
			got, err := run(t.Context(), wideInput())
			if check(t, err); !bytes.Equal(got[0].Data, want[0].Data) {
				t.Errorf("in a session %v: the result differs", inSession)
			}
			runtime.GC()
		}
		for i, w := range weights {
			if w.Value() != nil && usesGeneratedCode(t) {
				t.Errorf("in a session %v: weight %d of %d is still alive", inSession, i, len(weights))
			}
		}
		if inSession {
			_, err = s.Run(t.Context(), seeded.Tensor(graph.Float32(1, 96, 28, 14), 1))
			wantError(t, err, `input "x" is 1x96x28x28, so it cannot be 1x96x28x14`)
		}
		check(t, s.Close())
	}
}

// usesGeneratedCode is false where only the portable kernels run, which read the model's own weights.
func usesGeneratedCode(t *testing.T) bool {
	t.Helper()
	return compile(t, load(t, block)).Graph().ISA != "go"
}
