package model

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/layoutopt/layoutopt/dispatch"
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/seeded"
)

// dynamicModel takes x to a y whose shape it does not declare.
func dynamicModel(x graph.Type, initializers tensors, nodes ...[]byte) []byte {
	g := message{}.bytes(1, nodes...).bytes(11, valueInfo("x", x.DType, x.Shape...)).bytes(12, message{}.string(1, "y"))
	for name, t := range initializers {
		g = g.bytes(5, rawTensor(name, t))
	}
	return onnxFile(17, g)
}

// Each row of x is a box and its score.
const detectorYAML = `version: 1
inputs: [{name: x, shape: [3, 5]}]
nodes:
  - {name: corners, op: Slice, inputs: x, start: [0, 0], size: [3, 4]}
  - {name: boxes, op: Reshape, inputs: corners, shape: [1, 3, 4]}
  - {name: last, op: Gather, inputs: x, indices: 4}
  - {name: scores, op: Reshape, inputs: last, shape: [1, 1, 3]}
  - {name: picks, op: NonMaxSuppression, inputs: [boxes, scores], max_overlap: 0.5, min_score: 0}
  - {name: kept, op: Gather, inputs: picks, indices: 2}
  - {name: rows, op: GatherND, inputs: [last, kept]}
  - {name: y, op: Elemwise, inputs: rows, mode: mul, value: 10}
outputs: [y]`

func TestShapesThatDependOnValues(t *testing.T) {
	boxes := func(scores ...float32) *graph.Tensor {
		return floats(dims{3, 5}, 0, 0, 2, 2, scores[0], 0, 0, 2, 1.5, scores[1], 5, 5, 6, 6, scores[2])
	}
	detections := [][2]*graph.Tensor{
		{boxes(1, 2, 3), floats(dims{2, 1}, 30, 20)}, {boxes(0, 0, 0), floats(dims{0, 1})}, {boxes(1, 0, 0), floats(dims{1, 1}, 10)},
	}
	numbers := tensors{
		"0": int64s(0), "1": int64s(1), "2": int64s(2), "4": int64s(4), "5": int64s(5), "row": int64s(1, 1, -1),
		"zero": scalar[float32](0), "half": vector(0.5), "ten": vector(10),
	}
	for name, c := range map[string]struct {
		file []byte
		runs [][2]*graph.Tensor
	}{
		"YAML": {[]byte(detectorYAML), detections},
		"NonMaxSuppression": {dynamicModel(graph.Float32(3, 5), numbers, lines(
			"corners = Slice x 0 4 1", "boxes = Unsqueeze corners 0", "last = Slice x 4 5 1", "scores = Reshape last row",
			"picks = NonMaxSuppression boxes scores 5 half zero", "kept = Slice picks 2 5 1", "rows = GatherND last kept", "y = Mul rows ten")...), detections},
		"a shape behind a cut": {dynamicModel(graph.Float32(3), numbers, lines(
			"at = NonZero x", "count = Size at", "first = Squeeze 0", "step = Squeeze 1", "y = Range first count step")...),
			[][2]*graph.Tensor{{vector(7, 0, 7), int64s(0, 1)}, {vector(0, 0, 0), int64s()}}},
		"a shape from an input": {onnxFile(17, onnxGraph(int64s(0, 0).Type, formats.Float32, tensors{"data": ramp(6)}, node("y = Reshape data x"))),
			[][2]*graph.Tensor{{int64s(2, 3), ramp(2, 3)}, {int64s(-1, 1), ramp(6, 1)}}},
		"If on data": {dynamicModel(graph.Float32(1), numbers, node("c = Less x zero"),
			node("y = If c", branch("then_branch", "r", node("r = Concat x ten", axis0)), branch("else_branch", "x"))),
			[][2]*graph.Tensor{{vector(-1), vector(-1, 10)}, {vector(1), vector(1)}}},
	} {
		t.Run(name, func(t *testing.T) {
			g, path := must(build(c.file, Options{})), filepath.Join(t.TempDir(), "plan.yaml")
			wantRoundTrip(t, path, compile(t, g).Graph())
			p := compile(t, must(load(path)))
			out := []*graph.Tensor{graph.NewTensor(g.Outputs[0].Value.Type)} // one tensor serves every run
			for _, r := range c.runs {
				wantTensor(t, must(g.Eval(t.Context(), tensors{"x": r[0]}, nil))["y"], r[1])
				check(t, p.Run(t.Context(), r[:1], out))
				wantTensor(t, out[0], r[1])
			}
		})
	}
}

func TestFaultsBehindACutAreErrors(t *testing.T) {
	p := compile(t, must(build(onnxFile(17, onnxGraph(int64s(0).Type, formats.Float32, nil, node("y = ConstantOfShape x"))), Options{})))
	_, err := run(t, p, int64s(-3))
	wantError(t, err, "(ConstantOfShape)", "negative extent")
	_, err = run(t, compile(t, must(build(onnxFile(17, onnxGraph(int64s(0, 0).Type, formats.Float32, nil, node("y = ConstantOfShape x"))), Options{}))), int64s(1<<20, 1<<20))
	wantError(t, err, map[int]string{32: "too large", 64: "memory limit"}[strconv.IntSize])
}

// someImages takes as many as x says. They pass through a sum with zero, or what reads them would be folded.
var someImages = slices.Clip(append(lines("count = Slice x 0 1", "none = Sub count count"),
	node("zero = Cast none", toFloat), node("live = Add images zero"), node("some = Slice live 0 count")))

// The convolution is worth compiling. Its program must be told apart by the number of images, by the
// branch, and by the values that decide a Slice, though its own shapes stay the same.
func TestHeavyOperatorsBehindACut(t *testing.T) {
	const images = 3
	file := dynamicModel(int64s(0, 0, 0).Type, tensors{
		"images": seeded.Tensor(graph.Float32(images, 16, 40, 40), 1), "w": seeded.Tensor(graph.Float32(40, 16, 3, 3), 2),
		"0": int64s(0), "1": int64s(1), "2": int64s(2), "3": int64s(3), "axis": int64s(3),
	}, append(someImages, node("from = Slice x 1 2"), node("flag = Slice x 2 3"), node("to = Add from 1"),
		node("c = Conv some w", intsAttr("pads", 1, 1, 1, 1)), node("column = Slice c from to axis"),
		node("test = Greater flag 0"), node("y = If test", branch("then_branch", "r", node("r = Relu column")), branch("else_branch", "r", node("r = Neg column"))))...)
	g := must(build(file, Options{}))
	p := compile(t, g)
	whole := must(g.Eval(t.Context(), tensors{"x": int64s(images, 0, 0)}, nil))["y"]
	want := map[[3]int64]*graph.Tensor{{images, 0, 0}: whole, {1, 0, 0}: {Type: whole.Reshaped(1, 40, 40, 1), Data: whole.Data[:len(whole.Data)/images]}, {0, 0, 0}: floats(dims{0, 40, 40, 1})}
	for _, x := range [][3]int64{{1, 5, 0}, {1, 0, 1}} {
		want[x] = must(g.Eval(t.Context(), tensors{"x": int64s(x[:]...)}, nil))["y"]
	}
	var running sync.WaitGroup
	for i := range 4 {
		running.Go(func() {
			for x, y := range want {
				got, err := run(t, p, int64s(x[:]...))
				if err != nil || !got.Shape.Equal(y.Shape) {
					t.Errorf("%v gave %v and %v, want %v", x, got.Type, err, y.Type)
					return
				}
				t.Run(fmt.Sprint(i, x), func(t *testing.T) { wantTensor(t, got, y) })
			}
		})
	}
	running.Wait()
}

// The scatter of whole rows is translated twice, and the first form is dropped.
func TestProgramsBehindACutGiveOnlyWhatIsRead(t *testing.T) {
	file := dynamicModel(int64s(0, 0, 0, 0).Type, tensors{
		"images": seeded.Tensor(graph.Float32(2, 16, 40, 40), 1), "w": seeded.Tensor(graph.Float32(40, 16, 5, 5), 2), "one": int64s(1, 1, 1, 1), "0": int64s(0), "1": int64s(1),
	}, append(someImages, lines("c = Conv some w", "shape = Shape c", "row = Sub count 1", "rows = Reshape row one",
		"at = Expand rows shape", "zeros = ConstantOfShape shape", "y = ScatterElements zeros at c")...)...)
	plan, outputs := compile(t, must(build(file, Options{}))).Graph(), 0
	p := must(dispatch.Compile(t.Context(), plan, dispatch.Options{
		RunSubgraph: func(_ context.Context, _ uint64, build func() *graph.Graph, _ []*graph.Tensor) ([]*graph.Tensor, error) {
			ports := build().Outputs
			outputs += len(ports)
			return lists.Map(ports, func(port graph.Port) *graph.Tensor { return graph.NewTensor(port.Value.Type) }), nil
		},
	}))
	defer p.Close()
	if _, err := run(t, p, int64s(1, 0, 0, 0)); err != nil || outputs != 1 {
		t.Errorf("the programs gave %d outputs and the error %v, want 1 and none", outputs, err)
	}
}
