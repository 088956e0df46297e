package layoutopt_test

import (
	"bytes"
	"math"
	"os"
	"regexp"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/layoutopt/layoutopt"
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/notice"
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/internal/base/seeded"
	"github.com/layoutopt/layoutopt/model"
)

const (
	fuzzMemory = 4 << 20
	// fuzzWork bounds the operations of a model that is run, and not only compiled.
	fuzzWork = 2e6
)

// FuzzWhole loads, plans, compiles and runs a model. Each must fail in one line, or succeed.
// Few changes to its bytes leave a valid model, so a script changes its numbers too.
func FuzzWhole(f *testing.F) {
	f.Setenv(panics.Variable, "1")
	read := func(path string) []byte {
		data, err := os.ReadFile(path)
		check(f, err)
		return data
	}
	f.Add(read(block), []byte{}, uint8(0))
	f.Add(read(version1Plan), []byte{3, 8, 4, 8}, uint8(0))
	for i, text := range eachOperator(read("model/testdata/v1_operators.yaml")) {
		f.Add(text, []byte{}, uint8(i))
	}
	weights := read(model.WeightsPath(version1Plan))
	f.Fuzz(func(t *testing.T, text, script []byte, variant uint8) {
		files := fstest.MapFS{"model": {Data: withNumbers(text, script)}, "v1_plan.safetensors": {Data: weights}}
		prefer := []formats.Format{"", "", formats.NHWC, formats.NCHW8}[variant%4]
		if err := runWhole(t, files, layoutopt.WithPrefer(prefer), layoutopt.WithThreads(1+int(variant/4%3))); err != nil {
			wantError(t, err, "")
		}
	})
}

// eachOperator returns a model for each one-line node that reads only the inputs.
func eachOperator(text []byte) (models [][]byte) {
	head, _, _ := bytes.Cut(text, []byte("nodes:"))
	for _, m := range regexp.MustCompile(`  - \{name: (\w+), op: \w+, inputs: \[[a-z, ]+\].*\n`).FindAllSubmatch(text, -1) {
		models = append(models, slices.Concat(head, []byte("nodes:\n"), m[0], []byte("outputs: ["), m[1], []byte("]\n")))
	}
	return models
}

var (
	number  = regexp.MustCompile(`\b\d+\b`)
	numbers = bytes.Fields([]byte("0 1 2 3 4 5 7 8 9 16 17 33 64 65 257 4097 65537 16777216 2147483647 -1 -2"))
)

// withNumbers takes each pair of a script as a number of the text, and what takes its place.
func withNumbers(text, script []byte) []byte {
	for places := number.FindAllIndex(text, -1); len(script) >= 2 && len(places) > 0; script = script[2:] {
		at := places[int(script[0])%len(places)]
		text = slices.Concat(text[:at[0]], numbers[int(script[1])%len(numbers)], text[at[1]:])
		places = number.FindAllIndex(text, -1)
	}
	return text
}

func runWhole(t *testing.T, files fstest.MapFS, o ...layoutopt.Option) error {
	m, err := layoutopt.LoadFS(files, "model")
	if err != nil {
		return err
	}
	if _, err := m.Graph(model.Options{MaxMemory: fuzzMemory, Logger: notice.Discard}); err != nil {
		return err
	}
	p, err := layoutopt.Compile(t.Context(), m, append(o, layoutopt.WithMaxMemory(fuzzMemory))...)
	if err != nil {
		return err
	}
	defer func() { check(t, p.Close()) }()
	g, err := m.Graph(model.Options{})
	if check(t, err); work(g) > fuzzWork {
		return nil
	}
	var in []*layoutopt.Tensor
	for i, port := range g.Inputs {
		in = append(in, seeded.Tensor(port.Value.Type, i))
	}
	got, err := p.Run(t.Context(), in...)
	if err != nil {
		return err
	}
	want, slack := reference(t, g, in)
	for i := range want {
		for at, v := range got[i].Float64s() {
			if !(math.Abs(v-want[i][at]) <= slack) {
				t.Fatalf("element %d of output %d is %v, want %v, in:\n%s", at, i, v, want[i][at], files["model"].Data)
			}
		}
	}
	return nil
}

func work(g *graph.Graph) (total float64) {
	for _, n := range g.Nodes {
		if counter, ok := n.Op.(graph.WorkCounter); ok {
			total += counter.Work(graph.Types(n.Inputs), graph.Types(n.Outputs))
		}
		for _, v := range slices.Concat(n.Inputs, n.Outputs) {
			total += float64(v.Shape.Size())
		}
	}
	return total
}

// reference evaluates g, and says how far rounding may move its outputs. It returns none where
// rounding could do anything: if a value is huge or not a number, or the evaluation fails.
func reference(t *testing.T, g *graph.Graph, in []*layoutopt.Tensor) (outputs [][]float64, slack float64) {
	named := map[string]*graph.Tensor{}
	for i, port := range g.Inputs {
		named[port.Name] = in[i]
	}
	results, err := g.Eval(t.Context(), named, func(v *graph.Value, tensor *graph.Tensor) {
		for _, x := range tensor.Float64s() {
			if slack = max(slack, 2e-3*math.Abs(x)+1e-6); !v.DType.IsFloat() {
				slack = max(slack, 1, float64(v.Scale))
			}
		}
	})
	if err != nil || !(slack < 10) {
		return nil, 0
	}
	for _, port := range g.Outputs {
		outputs = append(outputs, results[port.Name].Float64s())
	}
	return outputs, slack
}
