// Classify prints the likeliest class of a photo, by a network that was trained on ImageNet.
//
//	go run ./examples/classify mobilenet_v2.onnx photo.jpg
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"slices"

	"github.com/layoutopt/layoutopt"
	"github.com/layoutopt/layoutopt/model"
)

var imageNet = layoutopt.ImageOptions{Mean: []float32{0.485, 0.456, 0.406}, Deviation: []float32{0.229, 0.224, 0.225}}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: classify MODEL PHOTO")
	}
	ctx := context.Background()
	net := must(layoutopt.Load(os.Args[1]))
	program := must(layoutopt.Compile(ctx, net))
	defer program.Close()

	photo := must(model.ReadImage(os.Args[2]))
	input := must(layoutopt.FromImage(photo, program.Inputs()[0], imageNet))
	outputs := must(program.Run(ctx, input))

	scores := layoutopt.Elements[float32](outputs[0])
	best := slices.Max(scores)
	fmt.Printf("class %d, score %.3f\n", slices.Index(scores, best), best)
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
