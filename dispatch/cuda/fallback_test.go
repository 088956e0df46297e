//go:build cgo && unix

package cuda_test

import (
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt"
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/backend"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/cuda"
	"github.com/layoutopt/layoutopt/internal/testutil/gputest"
	"github.com/layoutopt/layoutopt/kernels"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

// reopen has the back end open the double anew, under some of its settings, and again after the test.
func reopen(t *testing.T, settings ...string) {
	if os.Getenv("GPU_HARDWARE") != "" {
		t.Skip("it steers the double")
	}
	gputest.UseDouble(t)
	for pair := range slices.Chunk(settings, 2) {
		t.Setenv(pair[0], pair[1])
	}
	backend.Register(graph.CUDA, cuda.Open)
	t.Cleanup(func() { backend.Register(graph.CUDA, cuda.Open) })
}

// convolution returns a layer that is large enough for tensor cores to pay, and an input.
func convolution(t *testing.T) (*graph.Graph, *graph.Tensor) {
	m, g := gputest.Maker{Rand: rand.New(rand.NewPCG(1, 1))}, new(graph.Graph)
	x := graph.NewTensor(m.Tensor(1, 64, 12, 12))
	for i := range graph.Elements[float32](x) {
		graph.Elements[float32](x)[i] = float32(m.IntN(16)) / 16
	}
	y := add(t, g, "conv", opr.ConvBias{Conv: m.Conv(opr.Square(3, 1, 1), 1, 64, 64, false)}, g.AddInput("x", x.Type))
	g.AddOutput(add(t, g, "y", opr.Pooling{Mode: opr.MaxPool, Window: opr.Square(2, 2, 0)}, y))
	return g, x
}

func usesMMA(g *graph.Graph) bool {
	return slices.ContainsFunc(g.Nodes, func(n *graph.Node) bool { return strings.HasPrefix(n.Plan.Kernel, "mma/") })
}

// run compiles g, holds its result to the reference evaluator's, and returns its plan and notices.
func run(t *testing.T, g *graph.Graph, x *graph.Tensor, options ...layoutopt.Option) (plan *graph.Graph, notices string) {
	t.Helper()
	p, err := layoutopt.Compile(t.Context(), saved(t, g), append(options, layoutopt.WithNotices(func(n string) { notices += n + "\n" }))...)
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	got, err := p.Run(t.Context(), x)
	want, failure := g.Eval(t.Context(), map[string]*graph.Tensor{"x": x}, nil)
	if err != nil || failure != nil {
		t.Fatal(err, failure)
	}
	if !slices.Equal(got[0].Float64s(), want["y"].Float64s()) { // every sum is exact
		t.Error("the result is wrong")
	}
	return p.Graph(), notices
}

func TestTF32IsAskedForAndKept(t *testing.T) {
	gputest.Slow(t)
	reopen(t)
	g, x := convolution(t)
	if plain, err := layoutopt.Optimize(t.Context(), saved(t, g), layoutopt.WithTarget(profiles.CUDA)); err != nil || usesMMA(plain.Graph) {
		t.Fatalf("float32 is rounded by default, or %v", err)
	}
	result, err := layoutopt.Optimize(t.Context(), saved(t, g), layoutopt.WithTarget(profiles.CUDA), layoutopt.WithTF32(true))
	if err != nil {
		t.Fatal(err)
	}
	planned := result.Graph
	if ran, notices := run(t, g, x, layoutopt.WithTarget(profiles.CUDA), layoutopt.WithTF32(true)); !usesMMA(planned) || !usesMMA(ran) || notices != "" {
		t.Fatalf("no tensor cores, or notices: %s", notices)
	}
	for want, options := range map[bool][]layoutopt.Option{true: {layoutopt.WithGPU("a100")}, false: {layoutopt.WithPrecision(formats.Float32)}} {
		if again, err := layoutopt.Optimize(t.Context(), saved(t, planned), options...); err != nil || usesMMA(again.Graph) != want {
			t.Errorf("planned again, it should use TF32: %t (%v)", want, err)
		}
	}
	if _, err := layoutopt.Optimize(t.Context(), saved(t, g), layoutopt.WithTarget(profiles.OpenCL), layoutopt.WithTF32(true)); err == nil {
		t.Error("OpenCL has TF32")
	}

	reopen(t, "DOUBLE_CAPABILITY", "75")
	if onTuring, notices := run(t, planned, x); usesMMA(onTuring) || !strings.Contains(notices, "needs more than compute capability 7.5; planning again") || !strings.Contains(notices, "not known to have tf32") {
		t.Errorf("on a card without TF32, the notices are: %s", notices)
	}
}

func TestFaultyTensorCoresAreLeftOut(t *testing.T) {
	gputest.Slow(t)
	reopen(t, "DOUBLE_FAIL", "mma")
	g, x := convolution(t)
	plan, notices := run(t, g, x, layoutopt.WithTarget(profiles.CUDA), layoutopt.WithTF32(true))
	if usesMMA(plan) || !strings.Contains(notices, "failed a known-answer check") {
		t.Errorf("the notices are: %s", notices)
	}
}

func TestALoneKernelGivesWayToo(t *testing.T) {
	gputest.Slow(t)
	reopen(t, "DOUBLE_FAIL", "mma")
	x := kernels.Tensor{Shape: [4]int{1, 64, 12, 12}, Format: formats.NHWC, Encoding: kernels.Encoding{DType: formats.Float16}}
	op, options := kernels.Convolution{Input: x, Window: opr.Square(3, 1, 1), Channels: 64}, kernels.Options{Device: graph.CUDA}
	if variants, err := kernels.Variants(op, options); err != nil || variants[0].Family != "mma" {
		t.Fatal(variants, err)
	}
	k, err := kernels.Compile(op, kernels.Weights{Filter: kernels.Slice(make([]float32, 64*64*9))}, options)
	if err != nil {
		t.Fatal(err)
	}
	defer k.Close()
	if strings.HasPrefix(k.Variant(), "mma/") {
		t.Errorf("it runs on %s", k.Variant())
	}
}

func TestLaunchesOverlap(t *testing.T) {
	g, x := convolution(t)
	for _, c := range []struct {
		variable, value string
		overlaps        bool
		notice          string
	}{
		{"DOUBLE_CAPABILITY", "90", true, ""},
		{cuda.OverlapVariable, "off", false, ""},
		{"DOUBLE_FAIL", "cuLaunchKernelEx", false, "launches will not overlap"},
		{"DOUBLE_CAPABILITY", "80", false, ""},
	} {
		t.Run(c.variable+"="+c.value, func(t *testing.T) {
			if !c.overlaps {
				gputest.Slow(t)
			}
			reopen(t, c.variable, c.value)
			var notices string
			calls := driverCalls(t, func() error {
				_, notices = run(t, g, x, layoutopt.WithTarget(profiles.CUDA))
				return nil
			})
			calls = calls[strings.LastIndex(calls, "cuStreamBeginCapture"):] // the model's own launches
			if strings.Contains(calls, "cuLaunchKernelEx") != c.overlaps || !strings.Contains(notices, c.notice) || c.notice == "" && notices != "" {
				t.Errorf("the notices are %q, and the calls %v", notices, strings.Fields(calls))
			}
		})
	}
}

func TestAByteImageIsUploadedAsBytes(t *testing.T) {
	for _, precision := range []formats.DType{formats.Float32, formats.Float16} {
		m, g := gputest.Maker{Rand: rand.New(rand.NewPCG(1, 1))}, new(graph.Graph)
		frame := graph.Type{Encoding: graph.Encoding{DType: formats.Uint8}, Shape: []int{1, 224, 224, 3}}
		x := add(t, g, "cast", opr.TypeCvt{}, g.AddInput("x", frame))
		x = add(t, g, "planes", opr.Transpose{Perm: []int{0, 3, 1, 2}}, x)
		g.AddOutput(add(t, g, "stem", opr.ConvBias{Conv: m.Conv(opr.Square(3, 2, 1), 1, 3, 32, false)}, x))
		plan, err := layoutopt.Optimize(t.Context(), saved(t, g), layoutopt.WithTarget(profiles.CUDA), layoutopt.WithPrecision(precision))
		if err != nil {
			t.Fatal(err)
		}
		uploaded, conversions := 0, 0
		for _, n := range plan.Graph.Nodes {
			if len(n.Inputs) == 1 && n.Inputs[0].Device == graph.CPU && n.Outputs[0].Device == graph.CUDA {
				uploaded += n.Inputs[0].Bytes()
			}
			if strings.HasPrefix(n.Plan.Kernel, "elemwise/") && n.Outputs[0].Shape.Size() == frame.Shape.Size() {
				conversions++
			}
		}
		if uploaded != 224*224*3 || conversions != 1 {
			t.Errorf("in %v, %d bytes are uploaded, and converted %d times", precision, uploaded, conversions)
		}
	}
}
