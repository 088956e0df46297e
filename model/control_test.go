package model

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt/graph"
)

// bodyAttr takes a signature such as "i go h -> go next".
func bodyAttr(signature string, nodes ...[]byte) message {
	inputs, outputs, _ := strings.Cut(signature, "->")
	g := message{}.bytes(1, nodes...)
	for name := range strings.FieldsSeq(inputs) {
		g = g.bytes(11, message{}.string(1, name))
	}
	for name := range strings.FieldsSeq(outputs) {
		g = g.bytes(12, message{}.string(1, name))
	}
	return message{}.string(1, "body").bytes(6, g)
}

var controlNumbers = tensors{
	"0": scalar[int64](0), "1": scalar[int64](1), "2": scalar[int64](2), "3": scalar[int64](3), "-1": scalar[int64](-1),
	"first": int64s(0), "sizes": int64s(1, 2), "five": int64s(5), "yes": scalar(true), "zero": scalar[float32](0), "ten": scalar[float32](10),
}

type runs = [][2]*graph.Tensor

// controlCases list inputs with their answers, and the kinds of the nodes that hold graphs or ONNX.
var controlCases = map[string]struct {
	nodes [][]byte
	runs  runs
	holds string
}{
	"a sequence that is edited": {nodes(node("s = SplitToSequence x 2"), node("last = SequenceAt s -1"), node("t = SequenceInsert s last 0"),
		node("u = SequenceErase t"), node("y = ConcatFromSequence u", axis0)), runs{{vector(1, 2, 3), vector(3, 1, 2)}}, ""},
	"a sequence on a new axis": {nodes(node("n = Neg x"), node("s = SequenceConstruct x n"), node("y = ConcatFromSequence s", intAttr("axis", -1), intAttr("new_axis", 1))),
		runs{{vector(1, 2), floats(dims{2, 2}, 1, -1, 2, -2)}}, ""},
	"a sequence's length": {nodes(node("s = SplitToSequence x", intAttr("keepdims", 0)), node("n = SequenceLength s"), node("f = Cast n", toFloat), node("y = Mul x f")),
		runs{{vector(1, 2), vector(2, 4)}}, ""},
	"SequenceMap": {nodes(node("s = SplitToSequence x sizes"), node("t = SequenceMap s ten", bodyAttr("p k -> o", lines("m = ReduceSum p", "o = Mul m k")...)), node("y = ConcatFromSequence t", axis0)),
		runs{{vector(1, 2, 3), vector(10, 50)}}, ""},
	"an item that a run picks": {nodes(node("s = SplitToSequence x"), node("i = ArgMax x"), node("y = SequenceAt s i")),
		runs{{vector(1, 5, 3), vector(5)}, {vector(7, 5, 3), vector(7)}}, ""},
	"one of unequal items": {nodes(node("s = SplitToSequence x sizes"), node("i = ArgMax x"), node("y = SequenceAt s i")),
		runs{{vector(1, 5, 3), vector(5, 3)}, {vector(7, 5, 3), vector(7)}}, "Dynamic"},
	"a loop that grows": {nodes(node("y = Loop 2 yes x", bodyAttr("i go h -> go next", node("next = Concat h x", axis0)))),
		runs{{vector(1, 2), vector(1, 2, 1, 2, 1, 2)}}, ""},
	"a loop that grows as a run says": {nodes(node("n = ArgMax x"), node("y = Loop n yes x", bodyAttr("i go h -> go next", node("f = Cast i", toFloat), node("g = Unsqueeze f first"), node("next = Concat h g", axis0)))),
		runs{{vector(1, 2, 3), vector(1, 2, 3, 0, 1)}, {vector(3, 2, 1), vector(3, 2, 1)}}, "Dynamic"},
	"a loop of no trips": {nodes(node("last y = Loop 0 yes x", bodyAttr("i go h -> go h n", node("n = Neg h")))), runs{{vector(1, 2), floats(dims{0, 2})}}, ""},
}

func TestControlFlow(t *testing.T) {
	for name, c := range controlCases {
		t.Run(name, func(t *testing.T) {
			g, path := must(build(dynamicModel(c.runs[0][0].Type, controlNumbers, c.nodes...), Options{})), filepath.Join(t.TempDir(), "plan.yaml")
			var holds []string
			for kind := range strings.FieldsSeq(kinds(g)) {
				if kind == "If" || kind == "Loop" || kind == "Dynamic" {
					holds = append(holds, kind)
				}
			}
			if strings.Join(holds, " ") != c.holds {
				t.Errorf("the graph has %s, want %q among them", kinds(g), c.holds)
			}
			wantRoundTrip(t, path, compile(t, g).Graph())
			p := compile(t, must(load(path)))
			for _, r := range c.runs {
				wantTensor(t, must(g.Eval(t.Context(), tensors{"x": r[0]}, nil))["y"], r[1])
				wantTensor(t, must(run(t, p, r[0])), r[1])
			}
		})
	}
}

func TestBadSequences(t *testing.T) {
	for want, last := range map[string]message{
		"position 3 is outside a sequence of 3":  node("y = SequenceAt s 3"),
		"is a sequence, want a tensor":           node("y = Neg s"),
		`"x" is a tensor, want a sequence`:       node("y = SequenceLength x"),
		`"0" is int64, but the sequence holds`:   node("y = SequenceInsert s 0"),
		"is a sequence, want a":                  node("y = Identity s"),
		"the list of the body's inputs has 1 en": node("y = Loop 2 yes x", bodyAttr("i -> yes x")),
	} {
		_, err := build(dynamicModel(graph.Float32(3), controlNumbers, node("s = SplitToSequence x"), last), Options{})
		wantError(t, err, want)
	}
}

func TestConstantInputs(t *testing.T) {
	const text = "version: 1\ninputs: [{name: x, shape: [-1]}]\nnodes: [{name: y, op: Elemwise, inputs: x, mode: neg}]\noutputs: [y]"
	for _, file := range [][]byte{[]byte(text), dynamicModel(graph.Float32(-1), nil, node("y = Neg x"))} {
		g := must(build(file, Options{Constants: tensors{"x": vector(1, 2)}}))
		wantTensor(t, must(g.Eval(t.Context(), nil, nil))["y"], vector(-1, -2))
		for want, constants := range map[string]tensors{
			`unknown input "z"`: {"z": vector(1)}, "a constant of int64": {"x": int64s(1)}, "cannot be 1x1": {"x": ramp(1, 1)}, "is nil": {"x": nil},
		} {
			_, err := build(file, Options{Constants: constants})
			wantError(t, err, want)
		}
	}
}
