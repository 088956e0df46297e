package model

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/layoutopt/layoutopt/graph"
)

// must is for steps that only prepare a test.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantError checks that err is one line with all those parts.
func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error, want one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "\n") {
			t.Errorf("got error %q, want one line with %q", err, part)
		}
	}
}

func build[Text string | []byte](data Text, o Options) (*graph.Graph, error) {
	m, err := Parse([]byte(data))
	if err != nil {
		return nil, err
	}
	return m.Graph(o)
}

func load(path string) (*graph.Graph, error) {
	m, err := Open(path)
	if err != nil {
		return nil, err
	}
	return m.Graph(Options{})
}

func writeFile[Text string | []byte](t *testing.T, folder, name string, data Text) string {
	t.Helper()
	path := filepath.Join(folder, name)
	check(t, os.MkdirAll(filepath.Dir(path), 0o777))
	check(t, os.WriteFile(path, []byte(data), 0o666))
	return path
}

func yamlOf(g *graph.Graph) string {
	var text bytes.Buffer
	return must(&text, WriteYAML(&text, g)).String()
}

func kinds(g *graph.Graph) string {
	var all []string
	for _, n := range g.Nodes {
		all = append(all, n.Op.Kind())
	}
	return strings.Join(all, " ")
}

func floats(shape []int, values ...float32) *graph.Tensor { return graph.TensorOf(values, shape...) }

// ramp counts 0, 1, 2 and so on.
func ramp(shape ...int) *graph.Tensor {
	t := graph.NewTensor(graph.Float32(shape...))
	for i := range graph.Elements[float32](t) {
		graph.Elements[float32](t)[i] = float32(i)
	}
	return t
}

func wantTensor(t *testing.T, got, want *graph.Tensor) {
	t.Helper()
	if got == nil || got.DType != want.DType || !got.Shape.Equal(want.Shape) {
		t.Fatalf("got %v, want %v", got, want.Type)
	}
	if diff := cmp.Diff(want.Float64s(), got.Float64s(), cmpopts.EquateApprox(1e-4, 1e-5)); diff != "" {
		t.Errorf("elements (-want +got):\n%s", diff)
	}
}

func rootMeanSquare(t *graph.Tensor) float64 {
	sum := 0.0
	for _, v := range t.Float64s() {
		sum += v * v
	}
	return math.Sqrt(sum / float64(t.Shape.Size()))
}

// wantSameGraph compares everything in two graphs that a file holds.
func wantSameGraph(t *testing.T, got, want *graph.Graph) {
	t.Helper()
	// Type has an Equal method, which those that embed it must not be compared by alone.
	type value struct {
		Name, Type string
		Device     graph.Device
		Fused      bool
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.IgnoreFields(graph.Graph{}, "Aliases"),
		cmp.Transformer("value", func(v *graph.Value) value { return value{v.Name, v.String(), v.Device, v.Fused} }),
		cmp.Comparer(func(a, b *graph.Tensor) bool {
			return a == b || a != nil && b != nil && a.Equal(b.Type) && bytes.Equal(a.Data, b.Data)
		}),
	); diff != "" {
		t.Fatalf("graphs differ (-want +got):\n%s", diff)
	}
}
