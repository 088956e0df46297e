package kernels_test

import (
	"cmp"
	"errors"
	"fmt"
	"log"
	"slices"
	"strings"
	"time"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/kernels"
	"github.com/layoutopt/layoutopt/opr"
)

func Example() {
	// Two channels of 1x3 pixels, channels last, through a 1x3 window and a ReLU.
	op := kernels.Depthwise{
		Input:  kernels.Tensor{Shape: [4]int{1, 2, 1, 3}, Format: formats.NHWC},
		Window: opr.Window{Kernel: [2]int{1, 3}, Stride: [2]int{1, 1}, Dilation: [2]int{1, 1}, Pad: [4]int{0, 1, 0, 1}},
		Output: kernels.Output{Post: []kernels.PostOp{{Mode: opr.ReLU}}},
	}
	k, err := kernels.Compile(op, kernels.Weights{Filter: kernels.Slice([]float32{1, 1, 1, -1, 0, 1})}, kernels.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer k.Close()

	in, out := []float32{1, 10, 2, 20, 3, 30}, make([]float32, k.Output().Len())
	fmt.Println(k.Run(kernels.Slice(out), kernels.Slice(in)), out)

	// Other weights take the place of those, under the same code.
	fmt.Println(k.SetWeights(kernels.Weights{Filter: kernels.Slice([]float32{0, 2, 0, 0, 3, 0})}))
	fmt.Println(k.Run(kernels.Slice(out), kernels.Slice(in)), out)
	// Output:
	// <nil> [3 20 6 20 5 0]
	// <nil>
	// <nil> [2 30 4 60 6 90]
}

func ExampleDepthwise_quantized() {
	bytes := kernels.Encoding{DType: formats.Uint8, Scale: 0.5, ZeroPoint: 128}
	op := kernels.Depthwise{
		Input:  kernels.Tensor{Shape: [4]int{1, 1, 2, 2}, Encoding: bytes},
		Window: opr.Square(2, 1, 0),
		Output: kernels.Output{Encoding: bytes},
	}
	weights := kernels.Weights{Filter: kernels.Slice([]int8{1, 2, 3, 4}), Bias: kernels.Slice([]int32{10}), Scales: []float32{0.25}}
	k, err := kernels.Compile(op, weights, kernels.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer k.Close()

	out := make([]uint8, 1)
	fmt.Println(k.Run(kernels.Slice(out), kernels.Slice([]uint8{129, 130, 131, 132})), out[0])
	// Output: <nil> 138
}

func ExampleRelayout() {
	k, err := kernels.Compile(kernels.Relayout{Input: kernels.Tensor{Shape: [4]int{1, 3, 1, 2}}, To: formats.NCHW4}, kernels.Weights{}, kernels.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer k.Close()

	out := make([]float32, k.Output().Len())
	fmt.Println(k.Run(kernels.Slice(out), kernels.Slice([]float32{1, 2, 3, 4, 5, 6})), out)
	// Output: <nil> [1 3 5 0 2 4 6 0]
}

// This times every variant of a convolution, and keeps the fastest.
func ExampleVariants() {
	op := kernels.Convolution{Input: kernels.Tensor{Shape: [4]int{1, 8, 12, 12}, Format: formats.NHWC}, Window: opr.Square(3, 1, 1), Channels: 16}
	weights := kernels.Weights{Filter: kernels.Slice(make([]float32, 16*8*3*3))}
	variants, err := kernels.Variants(op, kernels.Options{})
	if err != nil {
		log.Fatal(err)
	}
	times := map[string]time.Duration{}
	for _, v := range variants {
		k, err := kernels.Compile(op, weights, kernels.Options{Variant: v.Name})
		if err != nil {
			log.Fatal(err)
		}
		in, out := make([]float32, op.Input.Len()), make([]float32, k.Output().Len())
		start := time.Now()
		err = k.Run(kernels.Slice(out), kernels.Slice(in))
		times[v.Name] = time.Since(start)
		if err := errors.Join(err, k.Close()); err != nil {
			log.Fatal(err)
		}
	}
	fastest := slices.MinFunc(variants, func(a, b kernels.Variant) int { return cmp.Compare(times[a.Name], times[b.Name]) })
	fmt.Println(strings.HasPrefix(fastest.Name, fastest.Family+"/f32/"))
	// Output: true
}
