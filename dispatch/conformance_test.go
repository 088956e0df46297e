package dispatch

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

// TestKernelsConform holds whatever the catalogue offers, with a sample of the knobs that tuning
// may try, to the reference evaluator. A new kernel is enrolled by being offered.
func TestKernelsConform(t *testing.T) {
	forEachMachine(t, func(t *testing.T, m machine) {
		catalogue, ran, tried := m.catalogue(t), map[string]bool{}, map[string]bool{}
		for _, name := range slices.Sorted(maps.Keys(cases)) {
			for seed := range uint64(m.rounds(48)) {
				t.Run(fmt.Sprint(name, "/", seed), func(t *testing.T) {
					tried[name] = true
					d := &draw{Rand: rand.New(rand.NewPCG(seed, uint64(len(m.isa)))), quantized: seed%3 == 2, thin: seed%4 == 3, halves: seed%5 == 4}
					for _, kernel := range conform(t, m, catalogue, d, d.valid(t, cases[name])) {
						family, rest, _ := strings.Cut(kernel, "/")
						ran[family] = ran[family] || m.isa == asm.Go || !strings.HasSuffix(rest, "/go")
					}
				})
			}
		}
		families := []string{"pointwise", "direct", "backward", "depthwise", "pool", "map", "relayout", "gather", "resample", "reduce", "matmul", "table", "attention", "recurrent"}
		if m.isa != asm.Go {
			families = append(families, "winograd2", "winograd4")
		}
		if m.isa.Base() == asm.AVX512 {
			families = append(families, "paired", "pairedwinograd2", "pairedwinograd4")
		}
		if m.isa.Traits().AMX {
			families = append(families, "amx")
		}
		for _, family := range families {
			if len(tried) == len(cases) && !ran[family] {
				t.Errorf("no generated %s kernel ran", family)
			}
		}
	})
}

// valid draws until the operator takes its inputs, so that no round is spent on nothing.
func (d *draw) valid(t *testing.T, maker func(d *draw) graph.Op) graph.Op {
	var err error
	for attempt := range 100 {
		d.inputs = nil
		op := maker(d)
		if _, _, err = alone(op, d.inputs); err == nil {
			return op
		}
		d.quantized, d.halves = d.quantized && attempt < 10, d.halves && attempt < 10 // some operators take only float32
	}
	t.Fatalf("every draw was refused, the last with: %v", err)
	return nil
}

var testFormats = []formats.Format{
	formats.NCHW, formats.NHWC, formats.NHWC, formats.NCHW4, formats.NCHW8, formats.NCHW8, formats.NCHW16, formats.NCHW32, formats.CHWN4, "HWNC6",
}

var volumeFormats = []formats.Format{formats.NCHW, formats.NDHWC, formats.NDHWC, formats.NCDHW4, formats.NCDHW8, formats.NCDHW16, "NDCHW16c"}

// conform runs one operator in one format on each of its kernels, and returns their names.
func conform(t *testing.T, m machine, catalogue *profiles.AnalyticModel, d *draw, op graph.Op) (ran []string) {
	g, inputs, err := alone(op, d.inputs)
	if err != nil {
		t.Fatal(err)
	}
	want, err := g.Eval(t.Context(), inputs, nil)
	if err != nil {
		t.Fatal(err)
	}
	fitting := testFormats
	if len(d.inputs[0].Shape) == 5 {
		fitting = volumeFormats
	}
	n, first := g.Nodes[0], oneOf(d, fitting...)
	if !plan(g, formats.OprFormat{In: first, Out: oneOf(d, first, oneOf(d, fitting...))}) && !plan(g, formats.Plain(first)) {
		plan(g, formats.Plain(formats.NCHW))
	}
	site := aloneSite(n)
	kernels := catalogue.Kernels(site)
	if len(kernels) == 0 { // the reference evaluator takes only NCHW
		plan(g, formats.Plain(formats.NCHW))
		site = aloneSite(n)
		kernels = catalogue.Kernels(site)
	}
	if len(kernels) == 0 {
		t.Fatalf("nothing is offered for %+v on %v", op, site.In)
	}
	for _, k := range kernels {
		variants := catalogue.Variants(site, k.Name)
		d.Shuffle(len(variants), func(i, j int) { variants[i], variants[j] = variants[j], variants[i] })
		kernels = append(kernels, variants[:min(len(variants), 2)]...)
	}
	for _, k := range kernels {
		n.Plan.Kernel = k.Name
		o := m.options(d.Rand)
		got, err := runGuarded(t, g, o, inputs, d.coin(), nil)
		if err == nil {
			err = differ(got[0], want[n.Name], 3e-5, 0)
		}
		if err != nil {
			t.Fatalf("%s in %v on %v: %v\n%+v", k.Name, n.Plan.Format, graph.Types(n.Inputs), err, op)
		}
		ran = append(ran, k.Name)
	}
	return ran
}

// aloneSite returns the site of a node between the caller's buffers, which cannot alias.
func aloneSite(n *graph.Node) profiles.Site {
	site := profiles.SiteOf(n)
	site.OwnOut = true
	return site
}

// alone returns the graph of one operator.
func alone(op graph.Op, tensors []*graph.Tensor) (*graph.Graph, map[string]*graph.Tensor, error) {
	g, inputs := &graph.Graph{}, map[string]*graph.Tensor{}
	var values []*graph.Value
	for i, t := range tensors {
		name := fmt.Sprint("x", i)
		values, inputs[name] = append(values, g.AddInput(name, t.Type)), t
		g.Inputs[i].Format = formats.Any
	}
	n, err := g.Add("y", op, values...)
	if err != nil {
		return nil, nil, err
	}
	g.Outputs = []graph.Port{{Name: "y", Format: formats.Any, Value: n.Outputs[0]}}
	return g, inputs, nil
}

// plan puts every node in a format, if their layout rules allow.
func plan(g *graph.Graph, f formats.OprFormat) bool {
	for _, n := range g.Nodes {
		in, out, ok := n.Formats(f)
		if !ok {
			return false
		}
		for i, v := range slices.Concat(n.Inputs, n.Outputs) {
			v.Format = slices.Concat(in, out)[i]
		}
		g.Target, n.Plan = "x86", graph.Plan{Format: f, Device: graph.CPU}
	}
	return true
}

// TestFunctionsAreAccurate holds each function to the reference, element by element, over the
// whole range of float32.
func TestFunctionsAreAccurate(t *testing.T) {
	inf := float32(math.Inf(1))
	xs := []float32{0, 0.5, 1.5, 2.5, 87, 88.7, 89, 1e-42, math.MaxFloat32, inf, inf - inf}
	for x := float32(1e-12); x < 1e12; x *= 1.05 {
		xs = append(xs, x)
	}
	for _, x := range xs {
		xs = append(xs, -x)
	}
	with := func(m opr.Mode, y float32) opr.PostOp {
		return opr.PostOp{Mode: m, Value: graph.TensorOf([]float32{y})}
	}
	steps := []opr.PostOp{{Mode: opr.SiLU, Alpha: 1.702}, {Mode: opr.HardSwish, Alpha: 0.2}, with(opr.Pow, 0.5), with(opr.Pow, -0.5), with(opr.Mask, -2)}
	for _, mode := range opr.Modes() {
		if mode.IsBinary() {
			steps = append(steps, with(mode, 0.6))
		} else {
			steps = append(steps, opr.Activation(mode))
		}
	}
	forEachMachine(t, func(t *testing.T, m machine) {
		for _, step := range steps {
			g, inputs, err := alone(opr.Elemwise{Steps: []opr.PostOp{step}}, []*graph.Tensor{graph.TensorOf(xs, len(xs))})
			if err != nil {
				t.Fatal(err)
			}
			want, err := g.Eval(t.Context(), inputs, nil)
			if err != nil {
				t.Fatal(err)
			}
			plan(g, formats.Plain(formats.NCHW))
			k, _ := m.catalogue(t).Kernel(aloneSite(g.Nodes[0]))
			g.Nodes[0].Plan.Kernel = k.Name
			got, err := runGuarded(t, g, m.options(rand.New(rand.NewPCG(0, 0))), inputs, true, nil)
			if err != nil {
				t.Fatal(err)
			}
			for i, b := range want["y"].Float64s() {
				a := float64(graph.Elements[float32](got[0])[i])
				undefined := math.IsNaN(a) && math.IsNaN(b)
				if a != b && !undefined && !(math.Abs(a-b) <= 1e-5*math.Abs(b)+5e-7) {
					t.Errorf("%s(%v) is %v, want %v", step.Mode, xs[i], a, b)
					break
				}
			}
		}
	})
}

// TestQuantizingSaturates holds every instruction set to the reference's bytes for what no byte can hold.
func TestQuantizingSaturates(t *testing.T) {
	inf := float32(math.Inf(1))
	xs := slices.Repeat([]float32{inf - inf, inf, -inf, 3e9, -3e9, math.MaxFloat32, 0}, 5)
	forEachMachine(t, func(t *testing.T, m machine) {
		for _, e := range []graph.Encoding{{DType: formats.Uint8, Scale: 0.5, ZeroPoint: 77}, {DType: formats.Int8, Scale: 2, ZeroPoint: -5}} {
			d := &draw{Rand: rand.New(rand.NewPCG(0, 0)), inputs: []*graph.Tensor{graph.TensorOf(xs, len(xs))}}
			if len(conform(t, m, m.catalogue(t), d, opr.TypeCvt{Output: e})) == 0 {
				t.Errorf("no kernel converts to %v", e)
			}
		}
	})
}

func TestArgMaxOfTiesAndNaNs(t *testing.T) {
	inf := float32(math.Inf(1))
	forEachMachine(t, func(t *testing.T, m machine) {
		generated := m.isa == asm.Go
		for seed := range uint64(m.rounds(200)) {
			d := &draw{Rand: rand.New(rand.NewPCG(seed, 0))}
			shape := []int{oneOf(d, 1, 3), oneOf(d, 1, 2, 5, 19), oneOf(d, 1, 4, 17, 70)}
			elements := make([]float32, formats.Shape(shape).Size())
			choices := []float32{inf - inf, -inf, -1 / inf, 0, -3, 2, inf}[:2+d.IntN(6)]
			for i := range elements {
				elements[i] = oneOf(d, choices...)
			}
			d.inputs = []*graph.Tensor{graph.TensorOf(elements, shape...)}
			ran := conform(t, m, m.catalogue(t), d, opr.Reduce{Mode: oneOf(d, opr.ArgMax, opr.ArgMin), Axes: []int{d.IntN(3)}, Last: d.coin()})
			generated = generated || !strings.HasSuffix(ran[0], "/go")
		}
		if !generated {
			t.Error("no generated kernel ran")
		}
	})
}

// Subnormals are flushed for speed in a convolution, and must be kept again once it returns.
func TestConvolutionLeavesSubnormalsOn(t *testing.T) {
	forEachMachine(t, func(t *testing.T, m machine) {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		d := &draw{Rand: rand.New(rand.NewPCG(1, 1))}
		conform(t, m, m.catalogue(t), d, d.valid(t, cases["pointwise"]))
		bits := 1 + d.Uint32N(1000) // not a constant, which the compiler would fold
		if twice := math.Float32frombits(bits) * 2; math.Float32bits(twice) != 2*bits {
			t.Errorf("twice %v is %v", math.Float32frombits(bits), twice)
		}
	})
}
