package kernels

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/testutil/randgraph"
	"github.com/layoutopt/layoutopt/opr"
)

// sample is an operation, and what draws its weights.
type sample struct {
	op      Operation
	weights func(r *rand.Rand) Weights
}

func noise(r *rand.Rand, t graph.Type) *graph.Tensor {
	return randgraph.Noise(r, t, func() float32 { return 2*r.Float32() - 1 })
}

func bufferOf(t *graph.Tensor) Buffer { return Buffer{t.DType, t.Data} }

func floatWeights(filter, channels int) func(*rand.Rand) Weights {
	return func(r *rand.Rand) Weights {
		return Weights{Filter: bufferOf(noise(r, graph.Float32(filter))), Bias: bufferOf(noise(r, graph.Float32(channels)))}
	}
}

func byteWeights(filter, channels int) func(*rand.Rand) Weights {
	return func(r *rand.Rand) Weights {
		w := Weights{Filter: bufferOf(noise(r, graph.Type{Encoding: Encoding{DType: formats.Int8}, Shape: []int{filter}}))}
		bias := make([]int32, channels)
		for i := range bias {
			bias[i], w.Scales = r.Int32N(2000)-1000, append(w.Scales, (1+r.Float32())/500)
		}
		w.Bias = Slice(bias)
		return w
	}
}

func samples(f formats.Format) map[string]sample {
	const channels = 10
	bytes := Encoding{DType: formats.Uint8, Scale: 0.02, ZeroPoint: 120}
	x, q := Tensor{Shape: [4]int{2, channels, 9, 11}, Format: f}, Tensor{Shape: [4]int{2, channels, 9, 11}, Format: f, Encoding: bytes}
	window, none := opr.Square(3, 1, 1), func(*rand.Rand) Weights { return Weights{} }
	residual := Output{Post: []PostOp{{Mode: opr.Add, Operand: x}, {Mode: opr.Clip, Alpha: -1, Beta: 2}}}
	return map[string]sample{
		"depthwise":   {Depthwise{Input: x, Window: window, Output: residual}, floatWeights(9*channels, channels)},
		"multiplier":  {Depthwise{Input: x, Window: opr.Square(3, 2, 1), Multiplier: 2}, floatWeights(18*channels, 2*channels)},
		"8-bit":       {Depthwise{Input: q, Window: window, Output: Output{Post: []PostOp{{Mode: opr.ReLU}}, Encoding: bytes}}, byteWeights(9*channels, channels)},
		"backward":    {DepthwiseBackwardData{Input: x, Window: opr.Square(3, 2, 1), OutputPad: [2]int{1, 1}}, floatWeights(9*channels, channels)},
		"backward x2": {DepthwiseBackwardData{Input: x, Window: window, Multiplier: 2}, floatWeights(9*channels, channels/2)},
		"dense":       {Convolution{Input: x, Window: window, Channels: 12, Output: Output{Format: formats.NHWC}}, floatWeights(12*9*channels, 12)},
		"dense 8-bit": {Convolution{Input: q, Window: window, Channels: 6, Groups: 2, Output: Output{Encoding: bytes}}, byteWeights(3*9*channels, 6)},
		"pooling":     {Pooling{Input: x, Op: opr.Pooling{Mode: opr.MaxPool, Window: opr.Square(3, 2, 1)}}, none},
		"warp":        {WarpPerspective{Input: x, Op: opr.WarpPerspective{Size: [2]int{5, 6}, Border: opr.BorderReflect}}, none},
		"relayout":    {Relayout{Input: q, To: formats.NCHW4}, none},
	}
}

// matchReference runs k on noise, against the reference evaluator with those weights.
func matchReference(t *testing.T, r *rand.Rand, k *Kernel, op Operation, w Weights) {
	t.Helper()
	s, err := siteOf(op, &w, graph.CPU)
	if err != nil {
		t.Fatal(err)
	}
	var in []*graph.Tensor
	var buffers []Buffer
	for _, typ := range s.In {
		x := noise(r, typ.In(formats.NCHW))
		in, buffers = append(in, x), append(buffers, bufferOf(x.To(typ.Format)))
	}
	want, got := graph.NewTensor(s.Out[0].In(formats.NCHW)), graph.NewTensor(s.Out[0])
	if err := errors.Join(s.Op.(graph.Evaluator).Eval(in, []*graph.Tensor{want}), k.Run(bufferOf(got), buffers...)); err != nil {
		t.Fatal(err)
	}
	wanted := want.Float64s()
	for i, v := range got.Float64s() {
		if !(math.Abs(v-wanted[i]) <= 1e-4) {
			t.Fatalf("%s: element %d is %v, want %v", k.Variant(), i, v, wanted[i])
		}
	}
}

// matchVariants checks the first so many variants, each with two sets of weights.
func matchVariants(t *testing.T, s sample, o Options, most int) {
	r := rand.New(rand.NewPCG(1, 2))
	variants, err := Variants(s.op, o)
	if err != nil {
		t.Fatal(err)
	}
	for _, v := range variants[:min(len(variants), most)] {
		first, second := s.weights(r), s.weights(r)
		o.Variant = v.Name
		k := compile(t, s.op, first, o)
		matchReference(t, r, k, s.op, first)
		if err := k.SetWeights(second); err != nil {
			t.Fatal(err)
		}
		matchReference(t, r, k, s.op, second)
	}
}

func TestVariantsMatchTheReference(t *testing.T) {
	for i, f := range []formats.Format{formats.NCHW, formats.NHWC, formats.NCHW8, formats.CHWN4} {
		for name, s := range samples(f) {
			t.Run(fmt.Sprint(f, "/", name), func(t *testing.T) {
				matchVariants(t, s, Options{Threads: 1 + i}, 6)
				matchVariants(t, s, Options{ISA: "go"}, 1)
			})
		}
	}
}

func compile(t *testing.T, op Operation, w Weights, o Options) *Kernel {
	t.Helper()
	k, err := Compile(op, w, o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := k.Close(); err != nil {
			t.Error(err)
		}
	})
	return k
}

func TestSetWeightsKeepsTheCode(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for name, s := range samples(formats.NHWC) {
		k := compile(t, s.op, s.weights(r), Options{})
		before := k.code.(*cpuCode).program
		if err := k.SetWeights(s.weights(r)); err != nil || k.code.(*cpuCode).program != before {
			t.Errorf("%s: got %v, or new code", name, err)
		}
	}
	// The code for small sums would get these wrong.
	s := samples(formats.NHWC)["8-bit"]
	k, vast := compile(t, s.op, s.weights(r), Options{}), s.weights(r)
	vast.Bias, vast.Scales = Slice(slices.Repeat([]int32{1<<30 + 1}, 10)), []float32{50}
	if err := k.SetWeights(vast); err != nil {
		t.Fatal(err)
	}
	matchReference(t, r, k, s.op, vast)
}

func TestRunsAllocateNothingAndAgree(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	op := Depthwise{Input: Tensor{Shape: [4]int{1, 16, 48, 48}, Format: formats.NHWC}, Window: opr.Square(3, 1, 1)}
	k := compile(t, op, floatWeights(9*16, 16)(r), Options{Threads: 2})
	in, want := graph.Elements[float32](noise(r, op.Input.typ())), make([]float32, k.Output().Len())
	if allocations := testing.AllocsPerRun(10, func() { _ = k.Run(Slice(want), Slice(in)) }); allocations > 0 || slices.Max(want) == 0 {
		t.Errorf("a run allocates %v times, and gives at most %v", allocations, slices.Max(want))
	}
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			got := make([]float32, len(want))
			if err := k.Run(Slice(got), Slice(in)); err != nil || !slices.Equal(got, want) {
				t.Errorf("a concurrent run differs: %v", err)
			}
		})
	}
	wg.Wait()
}

func TestErrors(t *testing.T) {
	x := Tensor{Shape: [4]int{1, 2, 3, 3}}
	good, weights := Depthwise{Input: x, Window: opr.Square(3, 1, 1)}, Weights{Filter: Slice(make([]float32, 18))}
	k, closed := compile(t, good, weights, Options{}), compile(t, good, weights, Options{})
	in, out := make([]float32, 19), make([]float32, 18)
	refused := func(op Operation, w Weights, o Options) error {
		_, err := Compile(op, w, o)
		return err
	}
	bytes := Tensor{Shape: x.Shape, Encoding: Encoding{DType: formats.Int8, Scale: 1}}
	for want, err := range map[string]error{
		"output: got 17 elements of float32, want 18": k.Run(Slice(out[1:]), Slice(in[1:])),
		"input 0: got 19 elements":                    k.Run(Slice(out), Slice(in)),
		"input 0: got 72 elements of uint8":           k.Run(Slice(out), Slice(make([]uint8, 72))),
		"got 0 inputs, want 1":                        k.Run(Slice(out)),
		"shares memory with input 0":                  k.Run(Slice(in[:18]), Slice(in[1:])),
		"filters: got 19 elements":                    k.SetWeights(Weights{Filter: Slice(in)}),
		"bias: got 18 elements":                       k.SetWeights(Weights{Filter: Slice(out), Bias: Slice(out)}),
		"the kernel is closed":                        errors.Join(closed.Close(), closed.Run(Slice(out), Slice(in[1:]))),
		"the operation is nil":                        refused(nil, weights, Options{}),
		"every extent":                                refused(Depthwise{Window: good.Window}, weights, Options{}),
		"filters: the shape":                          refused(Depthwise{Input: x}, weights, Options{}),
		"stride":                                      refused(Depthwise{Input: x, Window: opr.Square(3, 0, 1)}, weights, Options{}),
		"3 groups do not divide":                      refused(Convolution{Input: x, Window: good.Window, Channels: 3, Groups: 3}, weights, Options{}),
		"multiplier -1":                               refused(DepthwiseBackwardData{Input: x, Window: good.Window, Multiplier: -1}, weights, Options{}),
		"cannot be quantized":                         refused(good, Weights{Filter: weights.Filter, Scales: []float32{1}}, Options{}),
		"weight scale":                                refused(Depthwise{Input: bytes, Window: good.Window}, Weights{Filter: Slice(make([]int8, 18))}, Options{}),
		"only a convolution takes weights":            refused(Relayout{Input: x}, weights, Options{}),
		`format "NCHW8h8w"`:                           refused(Relayout{Input: x, To: "NCHW8h8w"}, Weights{}, Options{}),
		`format "nonsense"`:                           refused(Relayout{Input: Tensor{Shape: x.Shape, Format: "nonsense"}}, Weights{}, Options{}),
		"does not fit the operation":                  refused(good, weights, Options{Variant: "pool/f32/go"}),
		"unknown kernel":                              refused(good, weights, Options{Variant: "fastest"}),
		"-1 threads":                                  refused(good, weights, Options{Threads: -1}),
		`device "tpu"`:                                refused(good, weights, Options{Device: "tpu"}),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestLinksNoPassAndNoFiles(t *testing.T) {
	if _, err := exec.LookPath("go"); err != nil {
		t.Skip("listing the packages takes the go command")
	}
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "./...").CombinedOutput()
	if err != nil || !strings.Contains(string(out), "layoutopt/kernels/cuda\n") {
		t.Fatalf("go list: %v\n%s", err, out)
	}
	if linked := regexp.MustCompile(`layoutopt/(gopt|model|dispatch)\S*`).FindAllString(string(out), -1); linked != nil {
		t.Errorf("it links %v", linked)
	}
}
