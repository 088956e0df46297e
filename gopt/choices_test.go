package gopt_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/testutil/randplan"
	"github.com/layoutopt/layoutopt/model"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

func parseModel(t *testing.T, text string) *graph.Graph {
	t.Helper()
	m, err := model.Parse([]byte("version: 1\n" + text))
	if err != nil {
		t.Fatal(err)
	}
	g, err := m.Graph(model.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func parseContext(t *testing.T, text string) *gopt.LayoutTransformContext {
	t.Helper()
	c, err := gopt.ReadContext(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

const npu = "{device: npu, formats: NHWC, operators: {ConvBias: any, Elemwise: any, Pad: any, Pooling: any, Softmax: any}}"

func TestAFrameIsTransposedOnTheGPU(t *testing.T) {
	t4, err := profiles.Analytic(profiles.Machine{Target: profiles.CUDA, GPU: "t4"})
	if err != nil {
		t.Fatal(err)
	}
	for text, most := range map[string]float64{
		`inputs: [{name: x, shape: [1, 3, 1080, 1920], format: NHWC, dtype: uint8, scale: 0.004}]
nodes: [{name: c, op: Convolution, inputs: [x], channels: 8, kernel: 4, stride: 4, scale: 0.05}]
outputs: [c]`: 900,
		`inputs: [{name: x, shape: [1, 32, 256, 256]}]
nodes: [{name: up, op: ConvolutionBackwardData, inputs: [x], channels: 16, kernel: 2, stride: 2}]
outputs: [{name: up, format: NHWC}]`: 2800,
	} {
		r := optimize(t, parseModel(t, text), contextOf(t, profiles.CUDA), gopt.Options{Costs: t4})
		if r.Cost > most || slices.ContainsFunc(r.Graph.Nodes, func(n *graph.Node) bool { return n.Plan.Device == graph.CPU }) {
			t.Errorf("want at most %v us, and nothing on the CPU, but got %v us:\n%s", most, r.Cost, listing(r.Graph))
		}
	}
}

// bareUnits is an NPU whose convolution takes neither post-ops nor padding, and whose other units do one step each.
var bareUnits = costFunc(func(s profiles.Site) (profiles.Kernel, bool) {
	chained, _ := s.Op.(opr.Chained)
	conv, convolves := s.Op.(opr.Convolver)
	switch {
	case s.FusedIn || s.FusedOut || s.Format != formats.Plain(formats.NCHW):
		return profiles.Kernel{}, false
	case s.From != s.Device:
		return profiles.Kernel{Cost: 12.5}, true
	case s.Device == graph.CPU:
		return profiles.Kernel{Cost: 1520}, true
	case convolves:
		return profiles.Kernel{Cost: 25}, len(conv.Chain()) == 0 && conv.Common().Pad == [4]int{}
	default:
		return profiles.Kernel{Cost: 5}, chained == nil || len(chained.Chain()) <= 1
	}
})

func TestAnActivationUnitIsUsed(t *testing.T) {
	b, x := newNet(t)
	for i := range 4 {
		x = b.add(fmt.Sprint("gate", i), opr.ElemwiseOf(opr.Sigmoid), b.add(fmt.Sprint("conv", i), pointwise, x))
	}
	if r := optimize(t, b.returning(x), parseContext(t, npu), gopt.Options{Costs: bareUnits}); r.Cost != 145 || len(r.Folded) > 0 {
		t.Errorf("got %v us, want 145 with nothing fused:\n%s", r.Cost, listing(r.Graph))
	}
}

func TestWhatTheDeviceCannotFuseIsTakenApart(t *testing.T) {
	for text, want := range map[string]string{
		`[{name: p, op: Pad, inputs: [x], before: [0, 0, 1, 1], after: [0, 0, 1, 1]}, {name: c, op: Convolution, inputs: [p], channels: 8, kernel: 3},
		  {name: sum, op: Elemwise, inputs: [c, x], mode: add}, {name: y, op: Elemwise, inputs: [sum], mode: relu}]`: "p:Pad:p c:Convolution:c sum:Elemwise:sum y:Elemwise:y",
		`[{name: y, op: ConvBias, inputs: [x], channels: 8, kernel: 3, pad: 1, activation: relu}]`: "y/pad:Pad:y/pad/out y:ConvBias:y/relu/in y/relu:Elemwise:y",
	} {
		g := parseModel(t, "inputs: [{name: x, shape: [1, 8, 4, 4]}]\noutputs: [y]\nnodes: "+strings.ReplaceAll(text, "\t", ""))
		var got []string
		for _, n := range optimize(t, g, parseContext(t, npu), gopt.Options{Costs: bareUnits}).Graph.Nodes {
			if n.Op.Kind() != graph.RelayoutKind {
				got = append(got, n.Name+":"+n.Op.Kind()+":"+n.Outputs[0].Name)
			}
		}
		sameText(t, "the nodes", want, strings.Join(got, " "))
	}
}

func between(b *net, x *graph.Value) *graph.Graph {
	return b.returning(b.add("c", softmax, b.add("b", opr.ElemwiseOf(opr.Tanh), b.add("a", pooling, x))))
}

var cpuLikesNHWC = prices{
	"Pooling NCHW": 713, "Pooling NHWC": 400, "Softmax NCHW": 713, "Softmax NHWC": 400, "Elemwise NHWC": 31,
	"Elemwise NCHW npu": 4, "Elemwise NHWC npu": 4, "Relayout": 20,
	"Relayout NCHW cpu>npu": 150, "Relayout NCHW npu>cpu": 150, "Relayout NHWC cpu>npu": 150, "Relayout NHWC npu>cpu": 150,
}

func TestPlacement(t *testing.T) {
	byCost := strings.Replace(npu, "{", "{placement: Cost, ", 1)
	for _, test := range []struct {
		context   string
		placement gopt.Placement
		cost      float64
		leftOut   int
	}{
		{npu, "", 1144, 1},
		{npu, gopt.ByCost, 871, 0},
		{byCost, "", 871, 0},
		{byCost, gopt.OnDevice, 1144, 1},
		{"{device: npu, formats: NHWC, placement: cost}", "", 871, 0},
	} {
		r := optimize(t, between(newNet(t)), parseContext(t, test.context), gopt.Options{Costs: cpuLikesNHWC, Placement: test.placement})
		if r.Cost != test.cost || r.BaseCost != 1730 || len(r.LeftOut) != test.leftOut {
			t.Errorf("%+v: got %v us against %v, leaving out %q", test, r.Cost, r.BaseCost, r.LeftOut)
		}
	}
	_, err := gopt.Optimize(between(newNet(t)), parseContext(t, npu), gopt.Options{Costs: cpuLikesNHWC, Placement: "cheap"})
	wantError(t, err, `unknown placement "cheap"`)
}

func TestTheOnlyKernelIsNHWCOnTheCPU(t *testing.T) {
	b, x := newNet(t)
	r := optimize(t, b.returning(b.add("a", pooling, x)), parseContext(t, npu), gopt.Options{Costs: prices{"Pooling NHWC": 5, "Relayout": 1}})
	if r.Cost != 7 || !math.IsInf(r.BaseCost, 1) {
		t.Errorf("got %v us against %v, want 7 against +Inf", r.Cost, r.BaseCost)
	}
}

func TestPins(t *testing.T) {
	nchw, nhwc := formats.Plain(formats.NCHW), formats.Plain(formats.NHWC)
	plan := func(pins map[string]gopt.Pin) (*gopt.Result, error) {
		return gopt.Optimize(between(newNet(t)), parseContext(t, npu), gopt.Options{Costs: cpuLikesNHWC, Constraints: gopt.Constraints{Pins: pins}})
	}
	for cost, pins := range map[float64]map[string]gopt.Pin{
		871:  {"b": {Device: graph.CPU}},
		1184: {"b": {Format: nchw}},
		1730: {"a": {Format: nchw}, "c": {Format: nchw, Device: graph.CPU}},
	} {
		if r, err := plan(pins); err != nil || r.Cost != cost || !r.Optimal || !strings.Contains(strings.Join(r.LeftOut, ""), "pinned") {
			t.Errorf("%v: got %+v, %v; want %v us", pins, r, err, cost)
		}
	}
	for want, pins := range map[string]map[string]gopt.Pin{
		`pin of "d": unknown node "d"`: {"d": {Format: nhwc}},
		`pin of "a": it has no choice NHWC@npu: hybrids aside, it has NCHW@cpu, NHWC@cpu`: {"a": {Format: nhwc, Device: "npu"}},
		`unknown format "NHW"`: {"a": {Format: formats.Plain("NHW")}},
	} {
		_, err := plan(pins)
		wantError(t, err, want)
	}
}

const scaledBlock = `inputs: [{name: x, shape: [1, 8, 4, 4]}]
nodes:
  - {name: conv, op: ConvBias, inputs: [x], channels: 8, kernel: 1}
  - {name: scale, op: Elemwise, inputs: [conv], mode: mul, value: 2}
  - {name: relu, op: Elemwise, inputs: [scale], mode: relu}
  - {name: unused, op: Softmax, inputs: [x]}
outputs: [relu]`

func TestFusedNodesCanBePinnedAndExplained(t *testing.T) {
	g, c := parseModel(t, scaledBlock), contextOf(t, profiles.X86)
	costs := prices{"ConvBias NCHW": 5, "ConvBias NCHW>NHWC": 6, "Elemwise NHWC": 3, "Relayout": 1}
	r := optimize(t, g, c, gopt.Options{Costs: costs})
	for node, want := range map[string]string{
		"relu":  "conv false conv+relu=5 conv+relu=7 relu=10",
		"scale": "conv true conv+relu=5 conv+relu=7 conv=10 conv=10",
	} {
		e := explain(t, r, node)
		got := fmt.Sprint(e.Node.Name, " ", e.Simplified)
		for _, c := range e.Choices {
			got += fmt.Sprintf(" %v=%v", strings.Join(c.Nodes, "+"), c.Total)
		}
		sameText(t, node, want, got)
	}
	_, err := r.Explain(t.Context(), "unused")
	wantError(t, err, "no output needs it")

	nhwc := gopt.Pin{Format: formats.Plain(formats.NHWC)}
	if r, err := gopt.Optimize(g, c, gopt.Options{Costs: costs, Constraints: gopt.Constraints{Pins: map[string]gopt.Pin{"relu": nhwc}}}); err != nil || r.Cost != 7 {
		t.Errorf("got %+v, %v; want the hybrid at 7 us", r, err)
	}
	_, err = gopt.Optimize(g, c, gopt.Options{Costs: costs, Constraints: gopt.Constraints{Pins: map[string]gopt.Pin{"scale": nhwc}}})
	wantError(t, err, `its work is done by "conv"`)
}

func TestPortsOnTheDevice(t *testing.T) {
	b, x := newNet(t)
	g := b.returning(b.add("y", opr.ElemwiseOf(opr.Tanh), x))
	ports := map[string]gopt.Buffer{"x": {Format: formats.NHWC, Device: "npu"}, "y": {Format: formats.Any, Device: "npu"}}
	r := optimize(t, g, parseContext(t, npu), gopt.Options{Costs: cpuLikesNHWC, Constraints: gopt.Constraints{Ports: ports}})
	sameText(t, "the plan", "input x: NHWC\ny = Elemwise(x) NHWC npu 4\noutput y = y: NHWC", listing(r.Graph))
	if r.PeakBytes() != 1024 || r.PeakBytes(graph.CPU) != 0 {
		t.Errorf("got a peak of %d bytes, %d on the CPU; want 1024 and 0", r.PeakBytes(), r.PeakBytes(graph.CPU))
	}
	for want, buffer := range map[string]gopt.Buffer{
		`input "x": it is on cuda, but target npu has only [npu cpu]`: {Device: graph.CUDA},
		"NWC is for tensors of rank 3":                                {Format: "NWC"},
		"OIHW is a format of weights":                                 {Format: "OIHW"},
	} {
		_, err := gopt.Optimize(g, parseContext(t, npu), gopt.Options{Costs: cpuLikesNHWC, Constraints: gopt.Constraints{Ports: map[string]gopt.Buffer{"x": buffer}}})
		wantError(t, err, want)
	}
}

func TestPeakBytes(t *testing.T) {
	b, x := newNet(t) // 512 bytes
	wide := b.add("wide", opr.ConvBias{Conv: conv(24, 8, 1, 1)}, x)
	g := b.returning(b.add("sum", opr.ElemwiseOf(opr.Add), b.add("narrow", opr.ConvBias{Conv: conv(8, 24, 1, 1)}, wide), x))
	r := optimize(t, g, contextOf(t, profiles.X86), gopt.Options{Costs: prices{"ConvBias NCHW": 1, "Elemwise NCHW": 1}, KeepOperators: true})
	if got, want := r.PeakBytes(), int64(512+3*512+512); got != want {
		t.Errorf("got %d bytes, want %d", got, want)
	}
}

func TestAConstantIsStoredAsEachReaderWantsIt(t *testing.T) {
	b, x := newNet(t)
	k := b.add("k", opr.Constant{Value: graph.NewTensor(x.Type)})
	g := b.returning(b.add("a", pooling, k), b.add("b", softmax, k), b.add("c", opr.ElemwiseOf(opr.Tanh), k))
	for i := range g.Outputs {
		g.Outputs[i].Format = formats.Any
	}
	g.Outputs[2].Device = "npu"
	c := parseContext(t, "{device: npu, operators: {Pooling: NHWC, Softmax: NHWC, Elemwise: NCHW8h8w32c}}")
	r := optimize(t, g, c, gopt.Options{Costs: prices{"Pooling NHWC": 1, "Softmax NHWC": 1, "Elemwise NCHW8h8w32c npu": 1}, KeepOperators: true})
	sameText(t, "the plan", `
		input x: NCHW
		k = Constant() NHWC cpu 0
		a = Pooling(k) NHWC cpu 1
		b = Softmax(k) NHWC cpu 1
		k@npu.NCHW8h8w32c = Constant() NCHW8h8w32c npu 0
		c = Elemwise(k@npu.NCHW8h8w32c) NCHW8h8w32c npu 1
		output a = a: NHWC
		output b = b: NHWC
		output c = c: NCHW8h8w32c`, listing(r.Graph))
}

func TestFormatsOfOtherRanks(t *testing.T) {
	g := parseModel(t, `inputs: [{name: line, shape: [1, 20, 7]}, {name: clip, shape: [1, 3, 2, 4, 4]}]
nodes:
  - {name: a, op: Elemwise, inputs: [line, line], mode: mul}
  - {name: b, op: Softmax, inputs: [clip]}
outputs: [a, b]`)
	c := parseContext(t, "{target: t, formats: [NHWC, NCW16c, NDHWC], operators: {Elemwise: any, Softmax: any}}")
	costs := prices{"Elemwise NCHW": 9, "Elemwise NHWC": 0, "Elemwise NCW16c": 1, "Softmax NCHW": 9, "Softmax NCW16c": 0, "Softmax NDHWC": 1, "Relayout": 1}
	r := optimize(t, g, c, gopt.Options{Costs: costs})
	if r.Cost != 6 || r.Graph.Nodes[1].Outputs[0].Bytes() != 32*7*4 {
		t.Errorf("got %v us, want 6:\n%s", r.Cost, listing(r.Graph))
	}
}

func TestBuiltInKernelsAreNotOfferedGeneralFormats(t *testing.T) {
	for _, target := range profiles.Targets() {
		for _, f := range []formats.Format{"NCHW8h8w32c", "NHWC_pad16c", "NCHW4c2c"} {
			c := parseContext(t, fmt.Sprintf("{extends: %s, operators: {ConvBias: %s, Depthwise: %[2]s}}", target, f))
			g := chain(newNet(t))
			g.Inputs[0].Format = f
			for _, n := range optimize(t, g, c, gopt.Options{Prefer: f}).Graph.Nodes {
				if (n.Plan.Format.In == f || n.Plan.Format.Out == f) && n.Plan.Kernel != profiles.Reference {
					t.Errorf("%s: %s works in %v, by %s", target, n.Name, n.Plan.Format, n.Plan.Kernel)
				}
			}
		}
	}
}

type packer struct {
	prices
	blocked formats.Format
}

func (p packer) WeightFormat(s profiles.Site) formats.Format {
	if s.Format.In == formats.NCHW8 {
		return p.blocked
	}
	return ""
}

func TestACostModelChoosesTheFormatOfWeights(t *testing.T) {
	var got []formats.Format
	for _, n := range optimize(t, chain(newNet(t)), contextOf(t, profiles.X86), gopt.Options{Costs: packer{blockedIsFaster, "OIHW8i8o"}}).Graph.Nodes {
		got = append(got, n.Plan.WeightFormat)
	}
	if want := []formats.Format{"OIHW", "OIHW8i8o", "OIHW8i8o", ""}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	_, err := gopt.Optimize(chain(newNet(t)), contextOf(t, profiles.X86), gopt.Options{Costs: packer{blockedIsFaster, formats.NHWC}})
	wantError(t, err, `node "b" (Depthwise): its weights cannot be in "NHWC"`)
}

func TestAChangeOfFormatMustPayForItsMargin(t *testing.T) {
	costs, err := profiles.Analytic(profiles.Machine{Target: profiles.X86, ISA: "avx512"})
	if err != nil {
		t.Fatal(err)
	}
	b := &net{tb: t}
	x := b.AddInput("x", graph.Float32(1, 256, 56, 56))
	for i := range 4 {
		narrow := b.add(fmt.Sprint("reduce", i), opr.ConvBias{Conv: conv(64, 256, 1, 1)}, x)
		narrow = b.add(fmt.Sprint("filter", i), opr.ConvBias{Conv: conv(64, 64, 3, 1)}, narrow)
		x = b.add(fmt.Sprint("expand", i), opr.ConvBias{Conv: conv(256, 64, 1, 1)}.WithChain([]opr.PostOp{{Mode: opr.Add, Input: 1}}), narrow, x)
	}
	r := optimize(t, b.returning(x), contextOf(t, profiles.X86), gopt.Options{Costs: costs})
	changes := slices.DeleteFunc(slices.Clone(r.Graph.Nodes), func(n *graph.Node) bool { return !n.Plan.Format.IsHybrid() })
	if len(changes) > 2 || !r.Optimal {
		t.Errorf("want a proven plan that changes format only at its ends:\n%s", listing(r.Graph))
	}
}

func TestKindsThatAGraphLacksDrawNoNotice(t *testing.T) {
	c := parseContext(t, "{target: t, operators: {Add: any, Cat: any, Pooling: any, Pooling3: any, ConvBias2: any, Relu: any}}")
	b, x := newNet(t)
	if r := optimize(t, b.returning(b.add("a", pooling, x)), c, gopt.Options{Costs: randplan.Everything{}}); len(r.Notices) > 0 {
		t.Errorf("got %q", r.Notices)
	}
}

func TestOptimizeStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	calls := 0
	costs := costFunc(func(s profiles.Site) (profiles.Kernel, bool) {
		if calls++; calls == 1000 {
			cancel()
		}
		return randplan.Everything{}.Kernel(s)
	})
	_, err := gopt.OptimizeContext(ctx, bottlenecks(t, 300), contextOf(t, profiles.X86), gopt.Options{Costs: costs})
	if !errors.Is(err, context.Canceled) || calls > 1100 {
		t.Errorf("got %v after %d calls, want it cancelled within the node", err, calls)
	}
}

// opaqueCosts hides that costs are the built-in ones, so that the pass asks about every site.
type opaqueCosts struct{ profiles.CostModel }

// alikeViews returns nodes that have the same types, some with the same attributes too.
func alikeViews(tb testing.TB) *graph.Graph {
	b := &net{tb: tb}
	x := b.AddInput("x", graph.Float32(1, 8, 8, 8))
	for i, perm := range [][]int{{0, 2, 3, 1}, {0, 3, 1, 2}, {0, 2, 3, 1}, {0, 1, 3, 2}} {
		x = b.add(fmt.Sprint("transpose", i), opr.Transpose{Perm: perm}, x)
		x = b.add(fmt.Sprint("softmax", i), opr.Softmax{Axis: perm[1]}, x)
		x = b.add(fmt.Sprint("product", i), opr.MatMul{}, x, b.Nodes[i].Outputs[0])
	}
	return b.returning(x)
}

func TestRepeatedLayersArePricedAsIfAsked(t *testing.T) {
	for _, target := range []profiles.Target{profiles.X86, profiles.CUDA} {
		costs, err := profiles.Analytic(profiles.Machine{Target: target})
		if err != nil {
			t.Fatal(err)
		}
		compare := func(g *graph.Graph, keepOperators bool) {
			var problems [2]strings.Builder
			for i, costs := range []profiles.CostModel{costs, opaqueCosts{costs}} {
				r := optimize(t, g, contextOf(t, target), gopt.Options{Costs: costs, KeepOperators: keepOperators})
				if err := r.Problem().WriteJSON(&problems[i]); err != nil {
					t.Fatal(err)
				}
			}
			sameText(t, "the problem", problems[1].String(), problems[0].String())
		}
		compare(bottlenecks(t, 12), false)
		compare(alikeViews(t), true)
	}
}
