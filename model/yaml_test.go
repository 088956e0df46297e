package model

import (
	"encoding/binary"
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/testutil/randgraph"
	"github.com/layoutopt/layoutopt/opr"
)

// oneNode returns a model whose fourth line is a node y with those keys, which reads x.
func oneNode(keys string) string {
	return "version: 1\ninputs: [{name: x, shape: [1, 4, 6, 6]}]\nnodes:\n  - {name: y, inputs: [x], " + keys + "}\noutputs: [y]\n"
}

var shorthands = map[string]string{
	"op: ConvBias, channels: 8, kernel: [3, 5], pad: [1, 2]":                    "op: ConvBias, inputs: [x], channels: 8, kernel: [3, 5], pad: [1, 2, 1, 2]",
	"op: Depthwise, multiplier: 2, kernel: 3, stride: 2, pad: same":             "op: Depthwise, inputs: [x], multiplier: 2, kernel: 3, stride: 2, pad: [0, 0, 1, 1]",
	"op: ConvolutionBackwardData, channels: 2, kernel: 4, stride: 2, pad: same": "op: ConvolutionBackwardData, inputs: [x], channels: 2, kernel: 4, stride: 2, pad: 1",
	"op: Depthwise, kernel: 1, activation: LeakyReLU":                           "op: Depthwise, inputs: [x], kernel: 1, activation: leaky_relu",
	"op: Depthwise, kernel: 1, post: [{mode: mul, value: 2}], activation: relu": "op: Depthwise, inputs: [x], kernel: 1, post: [{mode: mul, value: 2}, relu]",
	"op: Elemwise, mode: clip, beta: 1":                                         "op: Elemwise, inputs: [x], mode: clip, alpha: -.inf, beta: 1",
	"op: Elemwise, mode: relu, scale: 0.5":                                      "op: ElemwiseMultiType, inputs: [x], mode: relu, dtype: uint8, scale: 0.5, zero_point: 0",
	"op: Pooling, mode: AVERAGE, global: yes":                                   "op: Pooling, inputs: [x], mode: average, global: true",
	"op: Resize, size: [12, 12]":                                                "op: Resize, inputs: [x], mode: linear, coordinates: half_pixel, size: [1, 4, 12, 12]",
	"op: Reshape, shape: [-1, 36]":                                              "op: Reshape, inputs: [x], shape: [4, 36]",
	"op: Slice, start: [0, 1, 0, 0], size: [1, 2, 6, 6]":                        "op: Slice, inputs: [x], start: [0, 1, 0, 0], step: [1, 1, 1, 1], size: [1, 2, 6, 6]",
}

func TestShorthands(t *testing.T) {
	for given, want := range shorthands {
		g, err := build(oneNode(given), Options{})
		check(t, err)
		if got := yamlOf(g); !strings.Contains(got, "{name: y, "+want+"}") {
			t.Errorf("%s gave:\n%swant %s", given, got, want)
		}
	}
}

const handWritten = `version: 1
inputs:
  - {name: x, shape: [1, 1, 1, 2]}
nodes:
  - {name: twice, op: ConvBias, inputs: [x, x], weight: [[[[2]]]], bias: [1], activation: relu}
  - {name: c, op: Constant, value: {values: [12, 14], dtype: int8, scale: 0.5, zero_point: 10}}
  - {name: f, op: TypeCvt, inputs: [c], dtype: float32}
  - {name: y, op: Elemwise, mode: add, inputs: [twice, f, x]}
outputs: [y]
`

func TestResidualAndInlineTensors(t *testing.T) {
	m := must(Parse([]byte(handWritten)))
	out := must(must(m.Graph(Options{})).Eval(t.Context(), tensors{"x": floats(dims{1, 1, 1, 2}, -1, 3)}, nil))
	wantTensor(t, out["y"], floats(dims{1, 1, 1, 2}, 0+1-1, 10+2+3))
	if m.HasRandomWeights() {
		t.Error("weights that are written out are not random")
	}
}

func inUTF16(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

const clean = `version: 1
inputs:
  - {name: 画像😀, shape: [1, 4, 6, 6], format: NHWC}
nodes:
  - {name: a, op: Depthwise, inputs: [画像😀], kernel: 3, pad: 1, activation: relu6}
  - {name: b/c, op: Depthwise, inputs: [a], kernel: 3, pad: 0, activation: relu6}
outputs: [b/c]
`

var spellings = map[string]string{
	"byte-order mark":   "\ufeff" + clean,
	"CRLF":              strings.ReplaceAll(clean, "\n", "\r\n"),
	"UTF-16":            inUTF16("\ufeff"+clean, binary.LittleEndian),
	"big-endian UTF-16": inUTF16("\ufeff"+clean, binary.BigEndian),
	"document marks":    "---\n" + clean + "---\n",
	"letter case":       strings.NewReplacer("Depthwise", "DEPTHWISE", "NHWC", "nhwc", "relu6", "ReLU6", "kernel", "Kernel").Replace(clean),
	"quoted numbers":    strings.NewReplacer(": 3", `: "3"`, ": 1", ": '1.0'", "[1, 4, 6, 6]", "1x4x6x6").Replace(clean),
	"anchors": `version: 1
defaults: &layer {op: Depthwise, kernel: 3, pad: 1, activation: relu6}
inputs: [{name: &image 画像😀, shape: [1, 4, 6, 6], format: NHWC}]
nodes:
  - &first {<<: *layer, name: a, inputs: *image}
  - {name: b/c, inputs: a, pad: 0, <<: [*first]}
outputs: b/c
`,
	"JSON": `{
	"version": 1, "weights": null,
	"inputs": [{"name":"\u753b\u50cf\ud83d\ude00", "shape": [1, 4, 6, 6], "format": "NHWC"}],
	"nodes": [
		{"name": "a", "op": "Depthwise", "inputs": ["画像😀"], "kernel": 3, "pad": 1, "activation": "relu6"},
		{"name": "b\/c", "op": "Depthwise", "inputs": ["a"], "kernel": 3, "activation": "relu6"}
	],
	"outputs": ["b/c"]
}`,
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want := must(build(clean, Options{}))
	for name, text := range spellings {
		t.Run(name, func(t *testing.T) {
			got, err := build(text, Options{})
			check(t, err)
			wantSameGraph(t, got, want)
		})
	}
}

func TestJSONThatIsNotQuiteYAML(t *testing.T) {
	const name = "a\x7f\u0085\u2028\ufffe b"
	text := "\t{\n\t\"version\": 1,\n\t" + `"inputs": [{"name": "` + name + `", "shape": [1]}], "outputs": ["` + name + `"]}` + "\n\t\n"
	if got := must(build(text, Options{})).Inputs[0].Name; got != name {
		t.Errorf("the input is %q, want %q", got, name)
	}
	if _, err := build(strings.Replace(text, "1,", "1", 1), Options{}); err == nil || strings.Contains(err.Error(), "tabs") {
		t.Errorf("with a comma missing: got %v, want an error that does not blame the tabs", err)
	}
	wantError(t, Save(filepath.Join(t.TempDir(), "m.json"), constantGraph(1)), "not as JSON")
}

func TestBadYAML(t *testing.T) {
	bomb := "version: 1\na0: &a0 [1, 1, 1, 1, 1, 1, 1, 1]\n"
	for i := range 20 {
		bomb += fmt.Sprintf("a%d: &a%d [%s]\n", i+1, i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 8))
	}
	relu := oneNode("op: Elemwise, mode: relu")
	edit := func(from, to string) string { return strings.Replace(relu, from, to, 1) }
	for want, text := range map[string]string{
		`line 4: node "y": op: unknown operator "ConvBais": did you mean "ConvBias"?`:                 oneNode("op: ConvBais"),
		`line 4: node "y" (ConvBias): unknown key "chanels": did you mean "channels"?`:                oneNode("op: ConvBias, chanels: 3, kernel: 1"),
		`line 4: node "y" (ConvBias): key "kernel" is missing`:                                        oneNode("op: ConvBias, channels: 3"),
		`line 4: node "y" (Depthwise): kernel: got "2.5", want a whole number`:                        oneNode("op: Depthwise, kernel: 2.5"),
		`line 4: node "y" (Depthwise): pad: it has 3 entries`:                                         oneNode("op: Depthwise, kernel: 3, pad: [1, 1, 1]"),
		`line 4: node "y" (Depthwise): a 9x9 window does not fit`:                                     oneNode("op: Depthwise, kernel: 9"),
		`line 4: node "y" (Depthwise): stride 0 is outside`:                                           oneNode("op: Depthwise, kernel: 3, stride: 0, pad: same"),
		`line 4: node "y" (Depthwise): activation: unknown mode "rleu": did you mean`:                 oneNode("op: Depthwise, kernel: 3, activation: rleu"),
		`line 4: node "y" (ConvBias): 4 input and 6 output channels cannot be in 3`:                   oneNode("op: ConvBias, channels: 6, groups: 3, kernel: 1"),
		`line 4: node "y" (Elemwise): value: got a list, want a list of 2`:                            oneNode("op: Elemwise, mode: add, value: [[1, 2], [3]]"),
		`line 4: node "y" (Elemwise): "format" is part of a saved plan`:                               oneNode("op: Elemwise, mode: relu, format: NHWC"),
		`line 4: node "y" (Depthwise): key "scale" is missing`:                                        strings.Replace(oneNode("op: Depthwise, kernel: 3"), "6]", "6], scale: 0.1", 1),
		`line 4: key "op" is given twice`:                                                             oneNode("op: MatMul, op: Where"),
		`line 4: unknown key "input": did you mean "inputs"?`:                                         edit("inputs: [x]", "input: x"),
		`line 4: node "y" (Elemwise): it reads "y" before that is made: there is a cycle, "y" -> "y"`: edit("[x]", "[y]"),
		`line 4: node "y" (Elemwise): unknown tensor "x\n": want one of x`:                            edit("[x]", `["x\n"]`),
		`line 4: node "x" (Elemwise): another tensor is named "x"`:                                    edit("name: y", "name: x"),
		`line 5: output "z": unknown tensor "z"`:                                                      edit("[y]", "[z]"),
		`line 5: unknown key "ouputs": did you mean "outputs"?`:                                       edit("outputs", "ouputs"),
		`line 2: input "x": shape: got "-4", want an extent`:                                          edit("4", "-4"),
		`line 2: input "x": zero point 3 comes without a scale`:                                       edit("6]", "6], zero_point: 3"),
		`line 1: version: this program reads versions 1 and 2, not 3`:                                 edit("1", "3"),
		`line 4: did not find expected ',' or '}'`:                                                    edit("relu}", "relu"),
		`line 4: found character that cannot start any token: indent with spaces, not t`:              edit("  -", "\t-"),
		`line 4: this is not UTF-8`:                                                                   edit("relu", "r\xe9lu"),
		`line 7: a second document`:                                                                   relu + "---\n" + relu,
		`line 1: weights: "gone.safetensors"`:                                                         "weights: gone.safetensors\n" + relu,
		"line 1: alias *a lies inside its own anchor":                                                 "a: &a [*a]\n",
		"with its aliases written out, the file is over the limit":                                    bomb,
		"over the limit of 200000 nodes":                                                              "nodes:\n" + strings.Repeat("- {op: Where}\n", graph.MaxNodes+1),
		"bad.yaml: the text is over the limit of 1048576 values":                                      "[" + strings.Repeat("1,", 1<<20),
		"limited to 64 MiB":                                strings.Repeat(" ", 64<<20+1),
		"or as UTF-16 with a byte-order mark":              inUTF16(relu, binary.LittleEndian),
		"line 2: invalid character":                        "{\"version\": 1\n\t\"name\": \"a\"}",
		"line 1: a mapping merges one that it lies inside": "a: &a {b: {<<: *a}}\n",
		"remove the Markdown fence":                        "```yaml\n" + relu,
		"a comment starts with #":                          "// mine\n{\n\"version\": 1}",
		"the file holds no model":                          "# nothing\n",
	} {
		t.Run(want, func(t *testing.T) {
			_, err := load(writeFile(t, t.TempDir(), "bad.yaml", text))
			wantError(t, err, "bad.yaml: ", want)
		})
	}
}

func TestWeightsFile(t *testing.T) {
	folder := t.TempDir()
	path := writeFile(t, folder, "m.yml", "weights: w.safetensors\n"+oneNode("op: ConvBias, channels: 2"))
	with := func(weights tensors) (*graph.Graph, error) {
		writeFile(t, folder, "w.safetensors", safetensorsOf(weights))
		return load(path)
	}
	weight := ramp(2, 4, 3, 1)
	op := must(with(tensors{"y.weight": weight, "y.bias": graph.TensorOf([]uint16{0x3c00, 0x4000}, 2), "gone.weight": weight})).Nodes[0].Op.(opr.ConvBias)
	wantTensor(t, op.Weight, weight)
	wantTensor(t, op.Bias, vector(1, 2))

	_, err := with(tensors{"y.weight": weight, "y.bais": ramp(2)})
	wantError(t, err, "line 5", `no use for "y.bais"`)
	_, err = with(tensors{"y.weights": weight})
	wantError(t, err, `unknown tensor "y.weight": did you mean "y.weights"`)
	_, err = with(tensors{"y.weight": ramp(3, 4, 1, 1)})
	wantError(t, err, "the weight is 3x4x1x1, want 2x4x1x1")
}

// deepModel repeats a layer, in which PREVIOUS and EARLIER name the last result and the one before.
func deepModel(input, layer string, depth int) string {
	var text strings.Builder
	fmt.Fprintf(&text, "version: 1\ninputs: [{name: n0, shape: [1, 16, 3, 3], %s}]\noutputs: [n%d]\nnodes:\n", input, depth)
	for i := range depth {
		keys := strings.NewReplacer("PREVIOUS", fmt.Sprint("n", i), "EARLIER", fmt.Sprint("n", max(i-1, 0))).Replace(layer)
		fmt.Fprintf(&text, "- {name: n%d, %s}\n", i+1, keys)
	}
	return text.String()
}

func TestRandomWeightsKeepActivationsSane(t *testing.T) {
	const conv = "op: ConvBias, channels: 16, kernel: 1, "
	for name, c := range map[string]struct {
		text      string
		low, high float64
	}{
		"chain":     {deepModel("", conv+"inputs: PREVIOUS, activation: relu", 500), 0.01, 100},
		"residual":  {deepModel("", conv+"inputs: [PREVIOUS, EARLIER], activation: relu", 500), 0.01, 1000},
		"quantized": {deepModel("scale: 0.02", conv+"inputs: PREVIOUS, activation: relu6, scale: 0.03", 50), 4, 128},
	} {
		m := must(Parse([]byte(c.text)))
		g := must(m.Graph(Options{}))
		least, most := math.Inf(1), 0.0
		must(g.Eval(t.Context(), randgraph.Inputs(g, 1), func(_ *graph.Value, v *graph.Tensor) {
			least, most = min(least, rootMeanSquare(v)), max(most, rootMeanSquare(v))
		}))
		if !(least > c.low && most < c.high) || !m.HasRandomWeights() {
			t.Errorf("%s: activations are from %g to %g, want within %g to %g", name, least, most, c.low, c.high)
		}
	}
}

func TestRandomWeightsShareMemory(t *testing.T) {
	m := must(Parse([]byte(deepModel("", "op: ConvBias, channels: 128, kernel: 3, pad: 1, inputs: PREVIOUS", 500))))
	const apart = 500 * 128 * 128 * 9 * 4
	if taken := allocated(func() { must(m.Graph(Options{})) }); taken > apart/20 {
		t.Errorf("weights of %d bytes took %d", apart, taken)
	}
}

func TestExamples(t *testing.T) {
	for path, want := range map[string]formats.Shape{"../examples/mobilenet_v2.yaml": {1, 1000}, "../examples/rectify.yaml": {1, 32, 112, 112}} {
		g, err := load(path)
		check(t, err)
		if got := g.Outputs[0].Value.Shape; !got.Equal(want) {
			t.Errorf("%s gives %v, want %v", path, got, want)
		}
	}
}

func TestErrorsAreOneLineWhateverTheNames(t *testing.T) {
	_, err := build(`{version: 1, inputs: [{name: "a\n\e[2J", shape: [1, -1]}], nodes: [], outputs: ["a\n\e[2J"]}`, Options{})
	wantError(t, err, `WithShape("a\n\x1b[2J", `)
}
