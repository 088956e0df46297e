package model

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt/dispatch"
	"github.com/layoutopt/layoutopt/formats"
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
	"If": {nodes(node("s = ReduceSum x"), node("c = Less s zero"), node("y = If c", branch("then_branch", "r", node("r = Mul x ten")), branch("else_branch", "x"))),
		runs{{vector(1, -2), vector(10, -20)}, {vector(1, 2), vector(1, 2)}}, "If"},
	"If on a shape": {nodes(node("s = Size x"), node("c = Less s 3"), node("y = If c", branch("then_branch", "r", node("r = Neg x")), branch("else_branch", "r", node("r = Reshape x five")))),
		runs{{vector(1, 2), vector(-1, -2)}}, ""},
	"If of sequences": {nodes(node("s = ReduceSum x"), node("c = Less s zero"), node("n = Neg x"),
		node("t = If c", branch("then_branch", "r", node("r = SequenceConstruct x n")), branch("else_branch", "r", node("r = SequenceConstruct n n"))), node("y = ConcatFromSequence t", axis0)),
		runs{{vector(-1), vector(-1, 1)}, {vector(1), vector(-1, -1)}}, "If"},
	"carried values that swap": {nodes(node("n = Neg x"), node("a b = Loop 3 yes x n", bodyAttr("i go p q -> go q r", node("r = Mul p ten"))), node("y = Concat a b", axis0)),
		runs{{vector(1), vector(-10, 100)}}, "Loop"},
	"as many trips as a run says": {nodes(node("n = ArgMax x"), node("y = Loop n _ x", bodyAttr("i go h -> go next", node("next = Add h x")))),
		runs{{vector(3, 2, 1), vector(3, 2, 1)}, {vector(1, 2, 1), vector(2, 4, 2)}, {vector(1, 2, 3), vector(3, 6, 9)}}, "Loop"},
	"a while loop that gathers": {nodes(node("go = Less x ten"), node("last all = Loop _ go x", bodyAttr("i on h -> more next next", lines("next = Add h h", "more = Less next ten")...)), node("y = Neg all")),
		runs{{vector(3), floats(dims{2, 1}, -6, -12)}, {vector(10), floats(dims{0, 1})}, {vector(1), floats(dims{4, 1}, -2, -4, -8, -16)}}, "Loop Dynamic"},
	"a loop that fills a sequence": {nodes(node("e = SequenceEmpty"), node("s = Loop 3 yes e", bodyAttr("i go p -> go q", lines("r = Gather x i", "n = Neg r", "q = SequenceInsert p n")...)),
		node("y = ConcatFromSequence s", intAttr("axis", 1), intAttr("new_axis", 1))), runs{{ramp(3, 2), floats(dims{2, 3}, 0, -2, -4, -1, -3, -5)}}, "Loop"},
	"an If within a loop": {nodes(node("y = Loop 3 yes x", bodyAttr("i go h -> go next", node("c = Less i 1"),
		node("next = If c", branch("then_branch", "r", node("r = Mul h ten")), branch("else_branch", "r", node("r = Add h x")))))), runs{{vector(1, 2), vector(12, 24)}}, "Loop"},
	"Scan": {nodes(node("h = ReduceMin x", intsAttr("axes", 1), intAttr("keepdims", 0)), node("last y = Scan h x", bodyAttr("s p -> t t", node("t = Add s p")), intAttr("num_scan_inputs", 1),
		intsAttr("scan_input_axes", 1), intsAttr("scan_input_directions", 1), intsAttr("scan_output_axes", -1), intsAttr("scan_output_directions", 1))),
		runs{{ramp(2, 3), floats(dims{2, 3}, 3, 3, 2, 15, 12, 8)}}, "Loop"},
	"a loop behind a cut": {nodes(node("at = NonZero x"), node("f = Cast at", toFloat), node("y = Loop 3 yes f", bodyAttr("i go h -> go next", node("next = Add h f")))),
		runs{{vector(0, 1, 1), floats(dims{1, 2}, 4, 8)}, {vector(0, 0, 1), floats(dims{1, 1}, 8)}}, "Dynamic"},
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
			standard, functions := imported(t, exported(t, g), Options{}), exported(t, p.Graph())
			for _, r := range c.runs {
				for _, each := range []*graph.Graph{g, standard, imported(t, functions, Options{}), imported(t, withoutRecord(functions), Options{})} {
					wantTensor(t, must(each.Eval(t.Context(), tensors{"x": r[0]}, nil))["y"], r[1])
				}
				wantTensor(t, must(run(t, p, r[0])), r[1])
			}
		})
	}
}

func TestABranchThatCannotHoldFailsOnlyIfTaken(t *testing.T) {
	file := dynamicModel(graph.Float32(1), controlNumbers, node("c = Less x zero"),
		node("y = If c", branch("then_branch", "r", node("r = Neg x")), branch("else_branch", "r", node("r = Reshape x five"))))
	g, path := must(build(file, Options{})), filepath.Join(t.TempDir(), "plan.yaml")
	wantRoundTrip(t, path, compile(t, g).Graph())
	p := compile(t, must(load(path)))
	wantTensor(t, must(run(t, p, vector(-1))), vector(1))
	_, err := run(t, p, vector(1))
	wantError(t, err, `its condition "c", from "x", is false`, "(Reshape)")
	_, err = g.Eval(t.Context(), tensors{"x": vector(1)}, nil)
	wantError(t, err, `its condition "c"`)
	read := imported(t, exported(t, g), Options{})
	wantTensor(t, must(read.Eval(t.Context(), tensors{"x": vector(-1)}, nil))["y"], vector(1))
	_, err = read.Eval(t.Context(), tensors{"x": vector(1)}, nil)
	wantError(t, err, "branch_cannot_hold")

	// A constant folds it, in the file and in the plan alike.
	for _, m := range []*Model{must(Parse(file)), must(Open(path))} {
		folded := compile(t, must(m.Graph(Options{Constants: tensors{"x": vector(-2)}}))).Graph()
		if kinds(folded) != "Constant" {
			t.Errorf("with a constant condition, the plan is %s", kinds(folded))
		}
	}
}

// countdown is a context that ends once it has been looked at so many times.
type countdown struct {
	context.Context
	left   int
	cancel func()
}

func (c *countdown) look() {
	if c.left--; c.left < 0 {
		c.cancel()
	}
}

func (c *countdown) Done() <-chan struct{} { c.look(); return c.Context.Done() }

func (c *countdown) Err() error { c.look(); return c.Context.Err() }

func TestEndlessLoopsEnd(t *testing.T) {
	soon := func() context.Context {
		ctx, cancel := context.WithCancel(t.Context())
		return &countdown{ctx, 100, cancel}
	}
	endless := func(loop message) *graph.Graph {
		g := message{}.bytes(1, loop).bytes(11, valueInfo("x", formats.Float32, 1024)).bytes(12, valueInfo("y", formats.Float32, -1))
		return must(build(onnxFile(17, g), Options{}))
	}
	x := graph.NewTensor(graph.Float32(1024))
	idle := endless(node("y = Loop _ _ x", bodyAttr("i go h -> go h")))
	_, err := idle.Eval(soon(), tensors{"x": x}, nil)
	if !errors.Is(err, context.Canceled) {
		t.Errorf("the reference evaluator gave %v", err)
	}
	for _, g := range []*graph.Graph{idle, endless(node("last y = Loop _ _ x", bodyAttr("i go h -> go h h"))), endless(node("y = Loop _ _ x", bodyAttr("i go h -> go n", node("n = Concat h x", axis0))))} {
		p := must(dispatch.Compile(t.Context(), compile(t, g).Graph(), dispatch.Options{MaxMemory: 4 << 20}))
		defer p.Close()
		in, out := []*graph.Tensor{x}, []*graph.Tensor{graph.NewTensor(g.Outputs[0].Value.Type)}
		if err := p.Run(soon(), in, out); !errors.Is(err, context.Canceled) {
			t.Errorf("%s gave %v", kinds(g), err)
		}
		if g != idle {
			wantError(t, p.Run(t.Context(), in, out), "memory limit")
		}
	}
}

func TestControlFlowAllocatesNothing(t *testing.T) {
	c := controlCases["an If within a loop"]
	g := must(build(dynamicModel(c.runs[0][0].Type, controlNumbers, c.nodes...), Options{}))
	p, ctx, in, out := compile(t, g), t.Context(), c.runs[0][:1], []*graph.Tensor{vector(0, 0)}
	if allocations := testing.AllocsPerRun(10, func() { check(t, p.Run(ctx, in, out)) }); allocations > 0 {
		t.Errorf("a run allocates %v times", allocations)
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
