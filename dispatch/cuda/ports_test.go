//go:build cgo && unix

package cuda_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/layoutopt/layoutopt"
	"github.com/layoutopt/layoutopt/dispatch/cuda"
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/model"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

var row = graph.Float32(1, 4, 1, 1)

func saved(t *testing.T, g *graph.Graph) *layoutopt.Model {
	t.Helper()
	path := filepath.Join(t.TempDir(), "model.yaml")
	err := model.Save(path, g)
	m, failure := layoutopt.Load(path)
	if err != nil || failure != nil {
		t.Fatal(err, failure)
	}
	return m
}

func compile(t *testing.T, g *graph.Graph, options ...layoutopt.Option) *layoutopt.Program {
	t.Helper()
	p, err := layoutopt.Compile(t.Context(), saved(t, g), append(options, layoutopt.WithTarget(profiles.CUDA))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = p.Close() })
	return p
}

func add(t *testing.T, g *graph.Graph, name string, op graph.Op, in ...*graph.Value) *graph.Value {
	t.Helper()
	n, err := g.Add(name, op, in...)
	if err != nil {
		t.Fatal(err)
	}
	return n.Outputs[0]
}

// negation returns a program that negates x into y, with the named ports on the device.
func negation(t *testing.T, onDevice ...string) *layoutopt.Program {
	g := new(graph.Graph)
	g.AddOutput(add(t, g, "y", opr.ElemwiseOf(opr.Neg), g.AddInput("x", row)))
	var options []layoutopt.Option
	for _, name := range onDevice {
		options = append(options, layoutopt.WithPort(name, formats.NCHW, graph.CUDA))
	}
	return compile(t, g, options...)
}

func allocated(t *testing.T, allocate func(graph.Type) (*graph.Tensor, func() error, error)) []*graph.Tensor {
	tensor, free, err := allocate(row)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := free(); err != nil {
			t.Error(err)
		}
	})
	return []*graph.Tensor{tensor}
}

// driverCalls returns the calls that f makes of the double.
func driverCalls(t *testing.T, f func() error) string {
	log := filepath.Join(t.TempDir(), "calls")
	t.Setenv("DOUBLE_LOG", log)
	if err := f(); err != nil {
		t.Fatal(err)
	}
	calls, _ := os.ReadFile(log) // a real driver leaves none
	return string(calls)
}

func TestTensorsStayOnTheDevice(t *testing.T) {
	present(t)
	first, second, third := negation(t, "y"), negation(t, "x", "y"), negation(t, "x")
	a, b := allocated(t, cuda.NewDeviceTensor), allocated(t, cuda.NewDeviceTensor)
	in, out := allocated(t, cuda.NewPageLockedTensor), allocated(t, cuda.NewPageLockedTensor)
	copy(graph.Elements[float32](in[0]), []float32{1, 2, 3, 4})
	calls := driverCalls(t, func() error {
		return errors.Join(first.RunInto(t.Context(), in, a), second.RunInto(t.Context(), a, b), third.RunInto(t.Context(), b, out))
	})
	if got := graph.Elements[float32](out[0]); !slices.Equal(got, []float32{-1, -2, -3, -4}) {
		t.Errorf("got %v", got)
	}
	for function, want := range map[string]int{"cuMemcpyHtoDAsync": 1, "cuMemcpyDtoHAsync": 1, "cuMemAllocHost": 0} {
		if got := strings.Count(calls, function); got != want && calls != "" {
			t.Errorf("%d calls of %s, want %d", got, function, want)
		}
	}

	// A port on the device takes the host's tensors too.
	outputs, err := second.Run(t.Context(), graph.TensorOf([]float32{5, 6, 7, 8}, row.Shape...))
	if err != nil || !slices.Equal(graph.Elements[float32](outputs[0]), []float32{-5, -6, -7, -8}) {
		t.Errorf("got %v, %v", outputs, err)
	}
	if err := second.Time(t.Context(), a, b, make([]time.Duration, len(second.Graph().Nodes))); err != nil {
		t.Error(err)
	}
	if elapsed, err := second.TimeDevice(t.Context(), a, b); err != nil || elapsed <= 0 {
		t.Errorf("the kernels take %v, %v", elapsed, err)
	}

	nowhere, longer := *a[0], *a[0]
	nowhere.DeviceAddress, longer.Shape = 4096, formats.Shape{1, 5, 1, 1}
	for want, err := range map[string]error{
		"its port is on cpu":             first.RunInto(t.Context(), a, b),
		"shares memory":                  second.RunInto(t.Context(), a, a),
		"not within the device's memory": second.RunInto(t.Context(), []*graph.Tensor{&nowhere}, b),
		"want float32":                   second.RunInto(t.Context(), []*graph.Tensor{&longer}, b),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAnInputOrAConstantIsAnOutputOnTheDevice(t *testing.T) {
	present(t)
	g, values := new(graph.Graph), []float32{1, 2, 3, 4}
	g.AddOutput(g.AddInput("x", row))
	g.AddOutput(add(t, g, "fixed", opr.Constant{Value: graph.TensorOf(values, row.Shape...)}))
	var options []layoutopt.Option
	for _, name := range []string{"x", "fixed"} {
		options = append(options, layoutopt.WithPort(name, formats.NCHW, graph.CUDA))
	}
	outputs, err := compile(t, g, options...).Run(t.Context(), graph.TensorOf(values, row.Shape...))
	if err != nil {
		t.Fatal(err)
	}
	for _, out := range outputs {
		if got := graph.Elements[float32](out); !slices.Equal(got, values) {
			t.Errorf("got %v", got)
		}
	}
}
