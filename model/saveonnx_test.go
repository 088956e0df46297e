package model

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/testutil/randgraph"
	"github.com/layoutopt/layoutopt/internal/testutil/randplan"
	"github.com/layoutopt/layoutopt/model/internal/onnx"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

func exported(t *testing.T, g *graph.Graph) []byte {
	t.Helper()
	path := filepath.Join(t.TempDir(), "net.onnx")
	if err := SaveONNX(path, g); err != nil {
		t.Fatal(err)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func imported(t *testing.T, data []byte, o Options) *graph.Graph {
	t.Helper()
	m, err := Parse(data)
	if err != nil {
		t.Fatal(err)
	}
	g, err := m.Graph(o)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

// withoutRecord hides the plan of an export, so that the importer takes the functions' bodies at their word.
func withoutRecord(data []byte) []byte {
	return bytes.ReplaceAll(data, []byte(onnx.PlanKey), bytes.ToUpper([]byte(onnx.PlanKey)))
}

func planned(t *testing.T, g *graph.Graph, context string, o gopt.Options) *gopt.Result {
	t.Helper()
	c, err := gopt.ReadContext(strings.NewReader(context))
	if err != nil {
		t.Fatal(err)
	}
	r, err := gopt.Optimize(g, c, o)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// checkSameResults gives the import each buffer of g as it lies, and wants the same buffers back.
func checkSameResults(t *testing.T, g, read *graph.Graph, seed uint64) {
	t.Helper()
	inputs, buffers := randgraph.Inputs(g, seed), map[string]*graph.Tensor{}
	for i, port := range g.Inputs {
		buffers[port.Name] = &graph.Tensor{Type: read.Inputs[i].Value.Type, Data: inputs[port.Name].To(port.Value.Format).Data}
	}
	want, err := g.Eval(t.Context(), inputs, nil)
	if err != nil {
		t.Fatal(err)
	}
	got, err := read.Eval(t.Context(), buffers, nil)
	if err != nil {
		t.Fatal(err)
	}
	// One tie that rounds the other way moves all that follows it.
	limit := 1e-4
	if slices.ContainsFunc(g.Nodes, func(n *graph.Node) bool { return n.Outputs[0].IsQuantized() }) {
		limit = 0.03
	}
	for name, y := range want {
		if got[name] == nil || got[name].DType != y.DType || len(got[name].Data) != len(y.Data) {
			t.Fatalf("output %q is not a buffer of %v", name, y.Type)
		}
		a, b := got[name].Float64s(), (&graph.Tensor{Type: got[name].Type, Data: y.Data}).Float64s()
		var off, size float64
		for i := range b {
			off, size = math.Hypot(off, a[i]-b[i]), math.Hypot(size, b[i])
		}
		if !(off <= limit*size+1e-5) {
			t.Errorf("output %q is off by %g of %g", name, off, size)
		}
	}
}

// exportable returns a random graph with ports in random formats.
func exportable(seed uint64, portFormats ...formats.Format) *graph.Graph {
	g, random := randgraph.New(seed, randgraph.Options{Quantized: seed%3 == 0}), rand.New(rand.NewPCG(seed, 19))
	for _, ports := range [][]graph.Port{g.Inputs, g.Outputs} {
		for i := range ports {
			// An input that is also an output is one tensor of the file.
			if v := ports[i].Value; v.Producer != nil || !slices.Contains(g.Uses()[v], nil) {
				ports[i].Format = portFormats[random.IntN(len(portFormats))]
			}
		}
	}
	return g
}

func exportRounds() uint64 {
	if os.Getenv("CI") != "" {
		return 40
	}
	return 9
}

func TestRandomGraphsSurviveStandardONNX(t *testing.T) {
	t.Parallel()
	for seed := range exportRounds() {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			g := exportable(seed, "", formats.NHWC, formats.NHWC, "WHNC", formats.Any, formats.NCHW4)
			if seed%4 > 0 {
				g = planned(t, g, "extends: onnx", gopt.Options{}).Graph
			}
			data := exported(t, g)
			if bytes.Count(data, []byte(onnx.PlanDomain)) > 1 {
				t.Error("the file has more of ours than the producer's name")
			}
			checkSameResults(t, g, imported(t, data, Options{}), seed)
		})
	}
}

type tiledWeights struct{ profiles.CostModel }

func (tiledWeights) WeightFormat(s profiles.Site) formats.Format {
	return []formats.Format{"", "HWIO", "OIHW2i4o2i", "OHWI_pad4o2i"}[len(s.Format.String())%4]
}

func TestRandomPlansSurviveONNX(t *testing.T) {
	t.Parallel()
	const context = "{extends: opencl, formats: NCHW2h2w4c, operators: {ConvBias: any, Depthwise: any}}"
	for seed := range exportRounds() {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			costs := tiledWeights{randplan.Costs(randplan.Everything{}, seed)}
			g := planned(t, exportable(seed, "", "", formats.NHWC, formats.Any), context, gopt.Options{Costs: costs}).Graph
			data := exported(t, g)
			read := imported(t, data, Options{})
			for _, n := range g.Nodes {
				at := slices.IndexFunc(read.Nodes, func(m *graph.Node) bool { return m.Name == n.Name })
				if at < 0 || read.Nodes[at].Plan != n.Plan || !read.Nodes[at].Outputs[0].Equal(n.Outputs[0].Type) || read.Target != g.Target {
					t.Fatalf("node %q has lost its plan %+v", n.Name, n.Plan)
				}
			}
			checkSameResults(t, g, read, seed)

			inlined := imported(t, withoutRecord(data), Options{})
			if inlined.Target != "" {
				t.Fatal("the plan was read without its record")
			}
			checkSameResults(t, g, inlined, seed)
		})
	}
}

func yamlGraph(t *testing.T, text string) *graph.Graph {
	t.Helper()
	return imported(t, []byte("version: 1\n"+text), Options{})
}

const channelsLast = `metadata: [{key: classes, value: "cat, dog"}]
inputs: [{name: x, shape: [1, 6, 5, 3]}]
nodes:
  - {name: first, op: Transpose, inputs: [x], perm: [0, 3, 1, 2]}
  - {name: conv, op: ConvBias, inputs: [first], channels: 4, kernel: 3, pad: 1}
  - {name: last, op: Transpose, inputs: [conv], perm: [0, 2, 3, 1]}
  - {name: soft, op: Softmax, inputs: [last], axis: 3}
  - {name: again, op: Transpose, inputs: [soft], perm: [0, 3, 1, 2]}
  - {name: y, op: Pooling, inputs: [again], mode: max, kernel: 2}
outputs: [y]`

func TestTheFileTransposesWhatThePlanCosts(t *testing.T) {
	for want, ports := range map[int]map[string]gopt.Buffer{
		90:      nil,
		0:       {"x": {Format: "NWCH"}},
		90 + 80: {"y": {Format: formats.NHWC}},
	} {
		r := planned(t, yamlGraph(t, channelsLast), "extends: onnx", gopt.Options{Constraints: gopt.Constraints{Ports: ports}})
		read, moved := imported(t, exported(t, r.Graph), Options{}), 0
		for _, n := range read.Nodes {
			if _, transposes := n.Op.(opr.Transpose); transposes {
				moved += n.Outputs[0].Shape.Size()
			}
		}
		if moved != want || int(r.Cost) != want || !r.Optimal {
			t.Errorf("%v: the file moves %d elements, and the plan says %v; want %d", ports, moved, r.Cost, want)
		}
		if read.Metadata["classes"] != "cat, dog" || read.Inputs[0].Name != "x" || read.Outputs[0].Name != "y" {
			t.Errorf("the metadata or a name is lost: %v", read.Metadata)
		}
		checkSameResults(t, r.Graph, read, 1)
	}
}

func TestAnEditedExportIsTakenAtItsWord(t *testing.T) {
	g := planned(t, yamlGraph(t, channelsLast), "extends: x86", gopt.Options{}).Graph
	// Another tool renames the input: once where it is declared, and once where it is read.
	data := bytes.ReplaceAll(exported(t, g), []byte("\x0a\x01x"), []byte("\x0a\x01z"))
	data = bytes.ReplaceAll(data, []byte("\x22\x01x"), []byte("\x22\x01z"))
	if read := imported(t, data, Options{}); read.Target != "" || read.Inputs[0].Name != "z" || read.Metadata[onnx.PlanKey] != "" {
		t.Errorf("got a plan for %q, and the input %q", read.Target, read.Inputs[0].Name)
	}
}

func TestOpaqueOperatorsAreExported(t *testing.T) {
	g, image := &graph.Graph{}, opr.OpaqueTensor{Shape: []int{1, 3, 4, 4}}
	op := opr.Opaque{
		Domain: "com.example", Type: "Blur", Opset: 2, Operands: []opr.OpaqueTensor{image, {Absent: true}}, Results: []opr.OpaqueTensor{image},
		Attributes: []opr.OpaqueAttribute{{Name: "radii", Type: "ints", Ints: []int64{1, -2}}, {Name: "edge", Type: "string", Strings: []string{"wrap"}}},
	}
	n, err := g.Add("blur", op, g.AddInput("x", graph.Float32(image.Shape...)))
	if err != nil {
		t.Fatal(err)
	}
	g.AddOutput(n.Outputs[0])
	for _, context := range []string{"extends: onnx", "extends: cuda"} {
		read := imported(t, exported(t, planned(t, g, context, gopt.Options{}).Graph), Options{KeepUnknown: true})
		if got, want := fmt.Sprint(read.Nodes[0].Op), fmt.Sprint(op); got != want {
			t.Errorf("%s: got %s, want %s", context, got, want)
		}
	}
}

func TestAttentionIsExported(t *testing.T) {
	g := &graph.Graph{}
	x, mask := g.AddInput("x", graph.Float32(2, 5, 22)), g.AddInput("mask", graph.Float32(5, 5))
	op := opr.Attention{Heads: 2, Depth: 3, ValueDepth: 4, Offsets: [3]int{0, 3, 6}, HeadStrides: [3]int{11, 11, 11}, Scale: 0.5, ZeroEmptyRows: true}
	g.AddOutput(must(g.Add("y", op, x, x, x, mask)).Outputs[0])
	hiding := must(g.Add("hiding", opr.Constant{Value: vector(-infinity, 1, -2, 0, -infinity)})).Outputs[0]
	op.Softcap, op.Replacing[0], op.Causal, op.ZeroMaskedRows, op.ZeroEmptyRows = 2, true, true, true, false
	g.AddOutput(must(g.Add("z", op, x, x, x, hiding)).Outputs[0])
	for _, step := range []opr.PostOp{{Mode: opr.SiLU, Alpha: 1.702}, {Mode: opr.HardSwish, Alpha: 0.2}} {
		g.AddOutput(must(g.Add(string(step.Mode), opr.Elemwise{Steps: []opr.PostOp{step}}, x)).Outputs[0])
	}
	checkSameResults(t, g, imported(t, exported(t, g), Options{}), 1)
}

func TestATailIsExportedInItsOwnOpset(t *testing.T) {
	for _, opset := range []int{11, 17} {
		body := message{}.bytes(11, valueInfo("x", formats.Float32, 1, 3, 2, 2)).bytes(12, valueInfo("y", formats.Int64, 4, -1))
		for _, n := range []string{"r = Relu x", "f = Floor r", "y = NonZero f"} {
			body = body.bytes(1, node(n))
		}
		g, x := must(build(onnxFile(opset, body), Options{})), map[string]*graph.Tensor{"x": ramp(1, 3, 2, 2)}
		for _, context := range []string{"extends: onnx", "extends: x86"} {
			read := imported(t, withoutRecord(exported(t, planned(t, g, context, gopt.Options{}).Graph)), Options{})
			wantTensor(t, must(read.Eval(t.Context(), x, nil))["y"], must(g.Eval(t.Context(), x, nil))["y"])
		}
	}
}

func TestExportRefusesByName(t *testing.T) {
	path := filepath.Join(t.TempDir(), "net.onnx")
	err := SaveONNX(path, yamlGraph(t, `inputs: [{name: x, shape: [1, 1, 4, 4]}, {name: m, shape: [1, 2, 2, 2]}]
nodes: [{name: w, op: GridSample, inputs: [x, m], border: reflect, align_corners: true}]
outputs: [w]`))
	if want := `node "w" (GridSample): ONNX's GridSample has no border like reflect`; err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
	if entries, _ := os.ReadDir(filepath.Dir(path)); len(entries) > 0 || SaveONNX(path, nil) == nil {
		t.Errorf("it left %v, or took a nil graph", entries)
	}
}

func TestLargeWeightsGoBesideTheModel(t *testing.T) {
	folder := t.TempDir()
	path := filepath.Join(folder, "net.onnx")
	for i, context := range []string{"extends: onnx", "extends: x86"} {
		g := planned(t, yamlGraph(t, fmt.Sprintf(`inputs: [{name: x, shape: [1, 9, 4, 4]}]
nodes: [{name: a, op: ConvBias, inputs: [x], channels: 7, kernel: 3, pad: 1}, {name: b, op: ConvBias, inputs: [a], channels: %d, kernel: 3}]
outputs: [b]`, 5+i)), context, gopt.Options{}).Graph
		if err := saveONNX(path, g, 1000); err != nil {
			t.Fatal(err)
		}
		m, err := Open(path)
		if err != nil {
			t.Fatal(err)
		}
		read, err := m.Graph(Options{})
		if err != nil {
			t.Fatal(err)
		}
		checkSameResults(t, g, read, 1)
		if entries, _ := os.ReadDir(folder); len(entries) != 2 || len(m.Files()) != 2 {
			t.Errorf("the folder holds %v, and the model names %v; want it and its own data", entries, m.Files())
		}
	}
}
