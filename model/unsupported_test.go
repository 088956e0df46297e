package model

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/notice"
)

// branch is an attribute that holds a subgraph, whose output is its last node's.
func branch(name, output string, nodes ...[]byte) message {
	return message{}.string(1, name).bytes(6, message{}.bytes(1, nodes...).bytes(12, message{}.string(1, output)))
}

func TestRefusalListsEverything(t *testing.T) {
	model := func(shape ...int) *Model {
		return must(Parse(onnxFile(13, floatModel(shape, tensors{"w": ramp(1, 1, 1, 1, 1, 1)},
			node("boxes:0 = Relu x"), node("head/scores = Flatten x"), node("size = Shape x"),
			node("a = Unique boxes:0 head/scores size"), node("b = Conv a w"), node("c = Cast b", intAttr("to", 17)),
			node("d = Loop c", branch("body", "e", node("e = my.domain.Thing words"))),
			node("y = Add d labels")).bytes(5, emptyTensor("labels", 8)).bytes(11, message{}.string(1, "words")))))
	}
	want := []Unsupported{
		{"an input of a type other than tensor", "words"}, {"Unique", "a"}, {"4-D Conv", "b"}, {"float8e4m3fn tensors", "c"},
		{"my.domain.Thing", "e"}, {"string tensors", "y"},
	}
	m := model(1, 1, 2, 2)
	_, err := m.Graph(Options{})
	wantError(t, err, `Unique (at "a"), 4-D Conv`, `WithOutputs("boxes:0", "head/scores") (float32 1x1x2x2, float32 1x4)`)
	refusal, _ := errors.AsType[*UnsupportedError](err)
	if diff := cmp.Diff(want, refusal.Unsupported) + cmp.Diff(want, m.Unsupported()); diff != "" {
		t.Errorf("what is unsupported (-want +got):\n%s", diff)
	}
	if g := must(m.Graph(Options{Outputs: []string{refusal.Cut[0].Name, refusal.Cut[1].Name}})); len(g.Inputs) != 1 || len(g.Outputs) != 2 {
		t.Errorf("the cut gave:\n%s", yamlOf(g))
	}
	_, err = m.Graph(Options{Outputs: []string{"head/score"}})
	wantError(t, err, `did you mean "head/scores"`)

	open := model(1, 1, -1, -1)
	if _, err = open.Graph(Options{}); strings.Contains(err.Error(), "WithOutputs") || len(open.Unsupported()) != len(want) {
		t.Errorf("with open dimensions, got %v, want the whole list and no cut", err)
	}
}

func TestBranchThatIsNeverTakenMayLack(t *testing.T) {
	file := func(condition string) []byte {
		return onnxFile(13, floatModel(dims{1}, tensors{"zero": scalar[float32](0), "one": scalar[int64](1)},
			node("size = Size x"), node("byShape = Equal size one"), node("byValue = Less x zero"),
			node("y = If "+condition, branch("then_branch", "r", node("r = Relu x")), branch("else_branch", "r", node("r = Unique x")))))
	}
	if m := must(Parse(file("byShape"))); m.Unsupported() != nil || kinds(must(m.Graph(Options{}))) != "Elemwise" {
		t.Errorf("a condition on shapes gave %v", m.Unsupported())
	}
	_, err := build(file("byValue"), Options{})
	wantError(t, err, "unsupported: Unique", `WithOutputs("byValue") (bool 1)`)
}

func TestTrainingFormsAreRefused(t *testing.T) {
	for opset, n := range map[int]message{
		6:  node("y = BatchNormalization x v v v v", intAttr("is_test", 0)),
		9:  node("y mean variance = BatchNormalization x v v v v"),
		15: node("y = BatchNormalization x v v v v", intAttr("training_mode", 1)),
	} {
		_, err := build(onnxFile(opset, floatModel(dims{2, 1}, tensors{"v": vector(1)}, n)), Options{})
		wantError(t, err, "BatchNormalization in training mode")
	}
}

func TestNotices(t *testing.T) {
	var notices []string
	must(build(onnxFile(99, floatModel(dims{1}, nil,
		node("a = Relu x", intAttr("leak", 1)), node("y = Relu a", intAttr("leak", 1)),
	)), Options{Logger: notice.Logger(func(notice string) { notices = append(notices, notice) })}))
	want := []string{"opset 99 is newer", `attribute "leak" of Relu is not known, and is ignored (first in node "a")`}
	if !cmp.Equal(notices, want, cmp.Comparer(func(a, b string) bool { return strings.HasPrefix(a, b) || strings.HasPrefix(b, a) })) {
		t.Errorf("got %q, want %q", notices, want)
	}
}

func TestInputWithAnInitializerCanBeFed(t *testing.T) {
	m := must(Parse(onnxFile(13, floatModel(dims{2}, tensors{"gain": vector(2, 2)}, node("y = Mul x gain")).bytes(11, valueInfo("gain", formats.Float32, 2)))))
	if optional := m.OptionalInputs(); len(m.Inputs()) != 1 || len(optional) != 1 || optional[0].Name != "gain" {
		t.Fatalf("the inputs are %v and %v", m.Inputs(), optional)
	}
	run := func(o Options) *graph.Tensor {
		return must(must(m.Graph(o)).Eval(t.Context(), tensors{"x": vector(1, 2), "gain": vector(5, 7)}, nil))["y"]
	}
	wantTensor(t, run(Options{}), vector(2, 4))
	wantTensor(t, run(Options{Shapes: map[string]formats.Shape{"gain": {2}}}), vector(5, 14))
}
