package main

import (
	"fmt"
	"image"
	"image/jpeg"
	"os"
	"path/filepath"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/model"
	"github.com/layoutopt/layoutopt/opr"
)

// detect runs main on a photo of 128 by 64, with a model of 32 by 32 that always gives that output.
func detect(output *graph.Tensor) {
	folder := must(os.MkdirTemp("", "detect"))
	defer os.RemoveAll(folder)
	os.Args = []string{"detect", filepath.Join(folder, "net.yaml"), filepath.Join(folder, "photo.jpg"), filepath.Join(folder, "boxes.png")}

	g := &graph.Graph{Metadata: map[string]string{"names": `{0: 'cat', 1: "potter's wheel"}`, "imgsz": "[32, 32]"}}
	g.AddInput("images", graph.Float32(1, 3, 32, 32))
	g.AddOutput(must(g.Add("output0", opr.Constant{Value: output})).Outputs[0])
	check(model.Save(os.Args[1], g))
	file := must(os.Create(os.Args[2]))
	check(jpeg.Encode(file, image.NewGray(image.Rect(0, 0, 128, 64)), nil))
	check(file.Close())

	main()
	drawn := must(model.ReadImage(os.Args[3]))
	fmt.Println(drawn.At(24, 30), drawn.At(40, 30))
}

func Example() {
	detect(graph.TensorOf([]float32{
		10, 10.5, 24, // x
		16, 16, 12, // y
		8, 8, 4, // width
		8, 8, 4, // height
		0.9, 0.8, 0.1,
		0, 0, 0.5,
	}, 1, 6, 3))
	// Output:
	// cat 0.90 (24,16)-(56,48)
	// potter's wheel 0.50 (88,8)-(104,24)
	// {255 0 0 255} {0 0 0 255}
}

func Example_endToEnd() {
	detect(graph.TensorOf([]float32{6, 12, 14, 20, 0.9, 1, 0, 0, 9, 9, 0.1, 0}, 1, 2, 6))
	// Output:
	// potter's wheel 0.90 (24,16)-(56,48)
	// {255 0 0 255} {0 0 0 255}
}
