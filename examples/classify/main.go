// Classify prints the five likeliest classes of a photo, by a network that was trained on ImageNet.
//
//	go run ./examples/classify mobilenet_v2.onnx photo.jpg
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/layoutopt/layoutopt"
	"github.com/layoutopt/layoutopt/model"
	"github.com/layoutopt/layoutopt/vision"
)

var imageNet = vision.Options{Fit: vision.Crop, Mean: []float32{0.485, 0.456, 0.406}, Deviation: []float32{0.229, 0.224, 0.225}}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: classify MODEL PHOTO")
	}
	ctx := context.Background()
	net := must(layoutopt.Load(os.Args[1]))
	program := must(layoutopt.Compile(ctx, net, layoutopt.WithFloat32Ports(true)))
	defer program.Close()

	photo := must(model.ReadImage(os.Args[2]))
	input, _, err := vision.FromImage(photo, program.Inputs()[0].Type, imageNet)
	outputs := must(program.Run(ctx, must(input, err)))

	scores := must(layoutopt.ElementsOf[float32](outputs[0]))
	for _, class := range vision.TopK(scores, 5) {
		fmt.Printf("class %d, score %.3f\n", class, scores[class])
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
