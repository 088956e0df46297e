package main

import (
	"math"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt"
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/model"
)

func TestCompare(t *testing.T) {
	nan, inf := float32(math.NaN()), float32(math.Inf(1))
	floats := func(values ...float32) *graph.Tensor { return graph.TensorOf(values, len(values)) }
	steps := func(values ...uint8) *graph.Tensor {
		t := graph.TensorOf(values, len(values))
		t.Encoding = graph.Encoding{DType: formats.Uint8, Scale: 0.5, ZeroPoint: 100}
		return t
	}
	for name, c := range map[string]struct {
		got, want *graph.Tensor
		inherited rounding
		tolerable bool
	}{
		"float32 rounding":         {floats(1.0001, 0.0001), floats(1, 0), single, true},
		"a float32 error":          {floats(1, 0.01), floats(1, 0), single, false},
		"the same after float16":   {floats(1, 0.01), floats(1, 0), half, true},
		"more after float16":       {floats(1, 0.05), floats(1, 0), half, false},
		"the same after bytes":     {floats(1, 0.05), floats(1, 0), quantized, true},
		"more after bytes":         {floats(1, 0.2), floats(1, 0), quantized, false},
		"one step":                 {steps(101, 200), steps(100, 200), single, true},
		"two steps":                {steps(102, 200), steps(100, 200), single, false},
		"bytes for floats":         {steps(100, 104), floats(0, 2), single, true},
		"an index":                 {graph.TensorOf([]int64{1e6}), graph.TensorOf([]int64{1e6 + 1}), single, false},
		"the same non-numbers":     {floats(nan, inf), floats(nan, inf), single, true},
		"an unexpected NaN":        {floats(nan, 1), floats(1, 1), quantized, false},
		"a missing NaN":            {floats(1, 1), floats(nan, 1), single, false},
		"an error beside infinity": {floats(inf, 2), floats(inf, 1), single, false},
		"another shape":            {floats(1), floats(1, 1), single, false},
		"nothing":                  {floats(), floats(), half, true},
	} {
		if d := compare(c.got, c.want, c.inherited); d.tolerable() != c.tolerable {
			t.Errorf("%s: %v; want tolerable: %t", name, d, c.tolerable)
		}
	}
}

func TestVerifyNamesTheFirstNodeThatDiffers(t *testing.T) {
	const text = `
version: 1
inputs: [{name: x, shape: [1, 8, 8, 8]}]
nodes:
  - {name: first, op: Pooling, mode: max, kernel: 2, inputs: [x]}
  - {name: second, op: Pooling, mode: MODE, kernel: 2, inputs: [first]}
  - {name: third, op: Pooling, mode: max, kernel: 2, inputs: [second]}
outputs: [third]`
	with := func(mode string) *layoutopt.Model {
		m, err := layoutopt.LoadBytes([]byte(strings.Replace(text, "MODE", mode, 1)))
		if err != nil {
			t.Fatal(err)
		}
		return m
	}
	wrong, err := layoutopt.Compile(t.Context(), with("average"))
	if err != nil {
		t.Fatal(err)
	}
	defer wrong.Close()
	original, err := with("max").Graph(model.Options{})
	if err != nil {
		t.Fatal(err)
	}
	w := &workload{Program: wrong, inputs: seededInputs(wrong.Graph())}
	if err := w.compareWith(t.Context(), original, new(page)); err == nil || !strings.Contains(err.Error(), `node "second"`) {
		t.Errorf("got error %v, want it to name the second node", err)
	}
}
