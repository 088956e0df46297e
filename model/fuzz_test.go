package model

import (
	"bytes"
	"os"
	"testing"
	"testing/fstest"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/notice"
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/model/internal/safetensors"
	"github.com/layoutopt/layoutopt/model/internal/schema"
)

const fuzzMemory = 1 << 20

// fuzzModel checks that a file is refused in one line, or gives a valid graph that can be written and read back.
func fuzzModel(t *testing.T, data, weights []byte) {
	open := func(data, weights []byte, o Options) (*graph.Graph, error) {
		m, err := OpenFS(fstest.MapFS{"m": {Data: data}, "v1.safetensors": {Data: weights}}, "m")
		if err != nil {
			return nil, err
		}
		return m.Graph(o)
	}
	g, err := open(data, weights, Options{MaxMemory: fuzzMemory, Logger: notice.Discard})
	if err != nil {
		wantError(t, err, "m: ")
		return
	}
	draft, err := schema.NewDraft(g)
	check(t, err)
	var text bytes.Buffer
	check(t, draft.Write(&text, "v1.safetensors"))
	again, err := open(text.Bytes(), safetensorsOf(draft.Tensors), Options{})
	check(t, err)
	if got, want := yamlOf(again), yamlOf(g); got != want {
		t.Errorf("it was written as:\n%sand then as:\n%s", want, got)
	}
}

func FuzzONNX(f *testing.F) {
	f.Setenv(panics.Variable, "1")
	for _, c := range operatorCases {
		f.Add(c.file())
	}
	f.Add(externalModel("v1.safetensors", "1"))
	f.Fuzz(func(t *testing.T, data []byte) { fuzzModel(t, data, []byte{1, 2, 3, 4}) })
}

func FuzzYAML(f *testing.F) {
	f.Setenv(panics.Variable, "1")
	for keys := range shorthands {
		f.Add(oneNode(keys))
	}
	for _, text := range spellings {
		f.Add(text)
	}
	f.Add(handWritten)
	f.Add(deepModel("scale: 0.1", "op: Depthwise, kernel: 3, pad: same, inputs: [PREVIOUS, EARLIER], scale: 0.2", 2))
	f.Add(string(must(os.ReadFile(fixture))))
	for _, c := range operatorCases {
		f.Add(yamlOf(must(build(c.file(), Options{}))))
	}
	weights := must(os.ReadFile(WeightsPath(fixture)))
	f.Fuzz(func(t *testing.T, text string) { fuzzModel(t, []byte(text), weights) })
}

// wantValid checks the result of a reader of tensors.
func wantValid(t *testing.T, all tensors, err error) {
	if err != nil {
		wantError(t, err, "")
	}
	for _, tensor := range all {
		check(t, tensor.Validate())
	}
}

func FuzzSafetensors(f *testing.F) {
	f.Setenv(panics.Variable, "1")
	f.Add(safetensorsOf(levels))
	f.Add(safetensorsFile(`{"__metadata__": {}, "a": {"dtype": "BF16", "shape": [1], "data_offsets": [0, 2]}}`, "xx"))
	f.Fuzz(func(t *testing.T, data []byte) {
		all, err := safetensors.Parse(data)
		wantValid(t, all, err)
	})
}
