package model

import (
	"fmt"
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
	"github.com/layoutopt/layoutopt/model/internal/schema"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

func wantRoundTrip(t *testing.T, path string, g *graph.Graph) {
	t.Helper()
	check(t, Save(path, g))
	got, err := load(path)
	check(t, err)
	wantSameGraph(t, got, g)
}

func TestRandomGraphsAndPlansRoundTrip(t *testing.T) {
	path := filepath.Join(t.TempDir(), "net.yaml")
	for seed := range uint64(40) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			g := randgraph.New(seed, randgraph.Options{Quantized: seed%3 == 0})
			wantRoundTrip(t, path, g)
			g.Inputs[0].Format, g.Outputs[0].Format = formats.Any, []formats.Format{"", formats.Any, formats.NHWC}[seed%3]
			context := must(gopt.NewContext(profiles.Targets()[int(seed)%len(profiles.Targets())]))
			planned := must(gopt.Optimize(g, context, gopt.Options{Costs: randplan.Costs(randplan.Everything{}, seed)}))
			wantRoundTrip(t, path, planned.Graph)
		})
	}
}

func TestAnyNamesRoundTrip(t *testing.T) {
	names := []string{
		"", "null", "~", "No", "1e3", "a: b", "# c", "[x]", " padded ", "line\nbreak\x00\u0085\u2028\ufeff", `"'\`, "*a", "<<", "名前😀",
		"\xff", "\xfe", "a", "a.weight", "a/operand", "__metadata__", strings.Repeat("long", 400),
	}
	g := &graph.Graph{Name: "? name"}
	x := g.AddInput("-", graph.Float32(1, 2, 1, 1))
	x.Name = "not the port's"
	for i, name := range names {
		conv := opr.Conv{Window: opr.Square(1, 1, 0), Groups: 1, Post: []opr.PostOp{{Mode: opr.Add, Value: floats(dims{2, 1, 1}, float32(i), 1)}}}
		conv.Weight = floats(dims{2, 2, 1, 1}, float32(i), 1, 2, 3)
		x = must(g.Add(name, opr.ConvBias{Conv: conv}, x)).Outputs[0]
		x.Name = names[(i+1)%len(names)]
		g.Outputs = append(g.Outputs, graph.Port{Name: name, Value: x})
	}
	wantRoundTrip(t, filepath.Join(t.TempDir(), "a name: with # marks.yaml"), g)
}

// Files of version 1 must load for good: never change this one to suit the code.
const fixture = "testdata/v1.yaml"

func TestVersion1Fixture(t *testing.T) {
	g, err := load(fixture)
	check(t, err)
	out := must(g.Eval(t.Context(), tensors{"image": floats(dims{1, 1, 2, 2}, 1, 2, 3, 4)}, nil))
	wantTensor(t, out["sum"], floats(dims{1, 2, 2, 2}, 3, 6, 9, 10, 5, 6, 7, 8))
	wantTensor(t, out["level"], graph.TensorOf([]uint8{23, 19}, 1, 2, 1, 1))
	filter := g.Nodes[1]
	want := graph.Plan{Format: formats.Plain(formats.NCHW8), Device: graph.CPU, Kernel: "depthwise/f32/avx2/c8w6", Cost: 0.5}
	if g.Target != "x86" || filter.Plan != want || !filter.Outputs[0].Fused || out["sum"].Format != formats.NHWC {
		t.Errorf("the plan was not kept:\n%s", yamlOf(g))
	}
}

func TestVersion1Operators(t *testing.T) {
	g, err := load("testdata/v1_operators.yaml")
	check(t, err)
	wantRoundTrip(t, filepath.Join(t.TempDir(), "m.yaml"), g)
}

func TestTransfersRoundTrip(t *testing.T) {
	const plan = `
version: 1
target: CUDA
inputs: [{name: x, shape: [1, 4, 2, 2], format: any, settled: NHWC}]
nodes:
  - {name: up, op: Relayout, inputs: [x], format: NHWC>NCHW4, device: cuda, fused: true}
  - {name: parts, op: Split, inputs: [up], sizes: [2, 2], format: NCHW4, device: cuda}
  - {name: down, op: Relayout, inputs: [parts.1], format: NCHW4>NCHW, device: cuda, to_device: cpu}
outputs: [down]`
	_, err := build(strings.Replace(plan, "sizes:", "fused: true, sizes:", 1), Options{})
	wantError(t, err, "line 7", "one of several outputs")
	g, err := build(plan, Options{})
	check(t, err)
	if parts := g.Nodes[1].Outputs; g.Target != "cuda" || !g.Nodes[0].Outputs[0].Fused || parts[1].Fused || parts[1].Device != graph.CUDA {
		t.Errorf("got:\n%s", yamlOf(g))
	}
	wantRoundTrip(t, filepath.Join(t.TempDir(), "m.yaml"), g)
}

func TestEditedPlanIsRefused(t *testing.T) {
	folder := t.TempDir()
	writeFile(t, folder, "v1.safetensors", must(os.ReadFile(WeightsPath(fixture))))
	for _, c := range []struct{ from, to, want string }{
		{"NCHW>NCHW8", "NCHW>NCHW16", `line 9: node "filter" (Depthwise): value "stem" is in NCHW16, want NCHW8`},
		{"NCHW>NCHW8", "NCHW>NCHW0", `line 8: node "stem" (ConvBias): format: unknown format`},
		{"format: NCHW8, impl: pool", "format: NCHW8>NHWC, impl: pool", "cannot work in format"},
		{"impl: pool", "fused: true, impl: pool", "is fused"},
		{"device: cpu", "device: cuda", "is on cpu, want cuda"},
		{"target: x86\n", "", "no target"},
	} {
		_, err := load(writeFile(t, folder, "v1.yaml", strings.Replace(string(must(os.ReadFile(fixture))), c.from, c.to, 1)))
		wantError(t, err, c.want)
	}
}

func TestCuttingASavedPlan(t *testing.T) {
	m := must(Open(fixture))
	for name, target := range map[string]string{"level": "x86", "stem": ""} {
		g := must(m.Graph(Options{Outputs: []string{name}}))
		check(t, g.Verify())
		if g.Target != target || len(g.Outputs) != 1 || g.Outputs[0].Value != g.Nodes[len(g.Nodes)-1].Outputs[0] {
			t.Errorf("cut at %s, it is:\n%s", name, yamlOf(g))
		}
	}
	// A plan that is dropped takes its relayouts with it.
	g := must(m.Graph(Options{Outputs: []string{"sum", "stem"}}))
	check(t, g.Verify())
	if sum := g.Outputs[0]; len(g.Nodes) != 3 || sum.Name != "sum" || sum.Value.Name != "mix" {
		t.Errorf("cut at a relayout's result, it is:\n%s", yamlOf(g))
	}
}

func constantGraph(size int) *graph.Graph {
	g := &graph.Graph{}
	c := must(g.Add("c", opr.Constant{Value: ramp(size)}))
	g.AddOutput(must(g.Add("y", opr.Reshape{Shape: []int{1, size}}, c.Outputs...)).Outputs[0])
	return g
}

func listing(folder string) (names []string) {
	for _, entry := range must(os.ReadDir(folder)) {
		names = append(names, entry.Name())
	}
	return names
}

// The two graphs are such that neither model loads with the other's weights.
func TestSaveIsWholeAtEveryStep(t *testing.T) {
	folder := t.TempDir()
	path, earlier, later := filepath.Join(folder, "m.yaml"), constantGraph(2), constantGraph(3)
	check(t, Save(path, earlier))
	s := &saving{path: path, text: must(schema.NewDraft(later))}
	check(t, s.prepare())
	wantSameGraph(t, must(load(path)), earlier)
	for range s.drafts {
		check(t, s.commitNext())
		wantSameGraph(t, must(load(path)), later)
	}
	s.cleanUp()
	if got := listing(folder); !slices.Equal(got, []string{"m.safetensors", "m.yaml"}) {
		t.Errorf("the folder holds %q", got)
	}
}

func TestSaveRemovesWhatAKilledOneLeft(t *testing.T) {
	for committed := range 3 {
		folder, afterKill := t.TempDir(), t.TempDir()
		check(t, Save(filepath.Join(folder, "m.yaml"), constantGraph(2)))
		s := &saving{path: filepath.Join(folder, "m.yaml"), text: must(schema.NewDraft(constantGraph(3)))}
		check(t, s.prepare())
		for range committed {
			check(t, s.commitNext())
		}
		check(t, os.CopyFS(afterKill, os.DirFS(folder))) // the copies are locked by no one
		s.cleanUp()
		check(t, Save(filepath.Join(afterKill, "m.yaml"), constantGraph(4)))
		if got := listing(afterKill); !slices.Equal(got, []string{"m.safetensors", "m.yaml"}) {
			t.Errorf("killed after %d renames and saved again, the folder holds %q", committed, got)
		}
	}
}

func TestFailedSaveChangesNothing(t *testing.T) {
	folder := t.TempDir()
	path := writeFile(t, folder, "m.yaml", "earlier")
	check(t, os.Mkdir(WeightsPath(path), 0o777))
	wantError(t, Save(path, constantGraph(2)), "m.safetensors", "would replace this file")
	wantError(t, Save(WeightsPath(path), constantGraph(2)), "a name for the weights")
	wantError(t, Save(filepath.Join(folder, "m.ONNX"), constantGraph(2)), "not as ONNX")
	if got := listing(folder); len(got) != 2 || string(must(os.ReadFile(path))) != "earlier" {
		t.Errorf("the model was changed, or the folder holds too much: %q", got)
	}
}

func TestSaveReplacesOnlyItsOwnWeights(t *testing.T) {
	const (
		plan    = "version: 1\nname: net\ntarget: x86\nweights: m.safetensors\n"
		written = "version: 1\nweights: m.safetensors\n"
	)
	marked := func(metadata string) []byte { return safetensorsFile(`{"__metadata__":`+metadata+`}`, "") }
	bare := safetensorsOf(tensors{"w": ramp(2)})
	for name, c := range map[string]struct {
		model    string
		weights  []byte
		replaced bool
	}{
		"a checkpoint":                        {"", marked(`{"format":"pt"}`), false},
		"a checkpoint with no metadata":       {"", bare, false},
		"a checkpoint that a model names":     {written, bare, false},
		"a checkpoint that a plan names":      {plan, marked(`{"format":"pt"}`), false},
		"an empty file":                       {plan, nil, false},
		"another model's":                     {"", marked(`{"layoutopt.model":"m.yml"}`), false},
		"its own":                             {"", marked(`{"layoutopt.model":"m.yaml"}`), true},
		"its own, with no mark":               {plan, bare, true},
		"its own, after both have been moved": {plan, marked(`{"layoutopt.model":"earlier.yaml"}`), true},
	} {
		folder := t.TempDir()
		path, weights := filepath.Join(folder, "m.yaml"), writeFile(t, folder, "m.safetensors", c.weights)
		if c.model != "" {
			writeFile(t, folder, "m.yaml", c.model)
		}
		before := listing(folder)
		foreseen, err := must(Open(fixture)).CheckSave(path), Save(path, constantGraph(2))
		kept := slices.Equal(must(os.ReadFile(weights)), c.weights) && slices.Equal(listing(folder), before)
		if (foreseen == nil) != c.replaced || (err == nil) != c.replaced || kept == c.replaced {
			t.Errorf("%s: the check says %v, saving says %v, and kept is %v", name, foreseen, err, kept)
		}
	}
}

func TestARenamedPlanCanBeSavedAgain(t *testing.T) {
	folder, g := t.TempDir(), must(load(fixture))
	g.ISA = "avx2"
	earlier, path := filepath.Join(folder, "earlier.yaml"), filepath.Join(folder, "m.yaml")
	check(t, Save(earlier, g))
	check(t, os.Rename(WeightsPath(earlier), WeightsPath(path)))
	writeFile(t, folder, "m.yaml", strings.Replace(string(must(os.ReadFile(earlier))), "earlier.", "m.", 1))
	check(t, Save(path, g))
}

func TestExportRemovesOnlyItsOwnData(t *testing.T) {
	folder := t.TempDir()
	path, dated := filepath.Join(folder, "m.onnx"), writeFile(t, folder, "m.onnx.20240131.data", "measurements")
	check(t, saveONNX(path, constantGraph(1000), 0))
	moved := filepath.Join(folder, "moved.onnx")
	check(t, os.Rename(path, moved))
	m := must(Open(moved))
	wantError(t, m.CheckSave(path), "would remove the input")

	check(t, os.WriteFile(m.Files()[1], []byte("edited"), 0o666))
	wantError(t, saveONNX(path, constantGraph(1000), 0), "would replace this file")
	check(t, SaveONNX(path, constantGraph(2)))
	if !exists(dated) || !exists(m.Files()[1]) {
		t.Errorf("the folder holds only %q", listing(folder))
	}
}

func TestRandomWeightsNeverPassForReal(t *testing.T) {
	m := must(Parse([]byte(`
version: 1
inputs: [{name: x, shape: [1, 2, 4, 4]}]
nodes:
  - {name: given, op: ConvBias, inputs: [x], weight: [[[[1]], [[2]]], [[[3]], [[4]]]], bias: [5, -.inf], activation: relu}
  - {name: made, op: ConvBias, inputs: [given], channels: 2, kernel: 3, bias: false}
  - {name: table, op: Constant, value: {values: [1, 0], dtype: int64}}
  - {name: looked, op: Lookup, inputs: [made, table]}
  - {name: bytes, op: TypeCvt, inputs: [x], scale: 0.1}
  - {name: quantized, op: Depthwise, inputs: [bytes], kernel: 3, scale: 0.5}
outputs: [given, looked, quantized]`)))
	source, folder := must(m.Graph(Options{})), t.TempDir()
	checkpoint := writeFile(t, folder, "m.safetensors", "a checkpoint")
	check(t, Save(filepath.Join(folder, "m.yaml"), source))
	wantSameGraph(t, must(load(filepath.Join(folder, "m.yaml"))), source)

	x := tensors{"x": ramp(1, 2, 4, 4)}
	want := must(source.Eval(t.Context(), x, nil))["given"]
	for _, target := range []profiles.Target{profiles.X86, profiles.ONNX} {
		options := gopt.Options{}
		if target == profiles.X86 {
			options.Costs = must(profiles.Analytic(profiles.Machine{Target: target}))
		}
		g := must(gopt.Optimize(source, must(gopt.NewContext(target)), options)).Graph
		for _, name := range []string{"m.yaml", "m.onnx", "again.onnx", "again.yaml"} {
			path, save := filepath.Join(folder, name), Save
			if filepath.Ext(name) == ".onnx" {
				save = SaveONNX
			}
			check(t, save(path, g))
			saved := must(Open(path))
			if !saved.HasRandomWeights() || len(saved.Files()) != 1 {
				t.Errorf("%s for %s passes for real, with the files %q", name, target, saved.Files())
			}
			g = must(saved.Graph(Options{}))
			if target == profiles.X86 || name != "again.yaml" { // standard operators do not keep the nodes' names
				wantTensor(t, must(g.Eval(t.Context(), x, nil))["given"], want)
			}
		}
	}
	if string(must(os.ReadFile(checkpoint))) != "a checkpoint" || len(listing(folder)) != 5 {
		t.Errorf("the checkpoint was replaced, or the folder holds too much: %q", listing(folder))
	}
}

func TestLongListsAreRefusedAtAGlance(t *testing.T) {
	const count = 1<<20 + 1000
	for _, list := range []string{
		"[" + strings.Repeat("1,", count) + "]", "\n" + strings.Repeat("-\t1\r\n", count), "{" + strings.Repeat(`"a",`, count) + "}", "[5\"," + strings.Repeat("a,", count) + "]",
	} {
		_, err := Parse([]byte("version: 1\nx-list: " + list))
		wantError(t, err, "over the limit of 1048576 values")
	}
	// What Save writes at any length still opens.
	g := constantGraph(2)
	g.Metadata = map[string]string{"vocabulary": strings.Repeat(`"a": 1, `, count)}
	wantRoundTrip(t, filepath.Join(t.TempDir(), "m.yaml"), g)
}
