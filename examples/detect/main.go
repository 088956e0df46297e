// Detect draws what an Ultralytics YOLO model finds in a photo.
//
//	yolo export model=yolo11n.pt format=onnx
//	go run ./examples/detect yolo11n.onnx photo.jpg boxes.png
package main

import (
	"context"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"log"
	"os"

	"github.com/layoutopt/layoutopt"
	"github.com/layoutopt/layoutopt/model"
	"github.com/layoutopt/layoutopt/vision"
)

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: detect MODEL PHOTO OUT.png")
	}
	ctx, net, photo := context.Background(), must(layoutopt.Load(os.Args[1])), must(model.ReadImage(os.Args[2]))
	names, size := describe(net)
	program := must(layoutopt.Compile(ctx, net, layoutopt.WithShape(net.Inputs()[0].Name, 1, 3, size[0], size[1]), layoutopt.WithFloat32Ports(true)))
	defer program.Close()

	input, back, err := vision.FromImage(photo, program.Inputs()[0].Type, vision.Options{Fit: vision.Letterbox, Filter: vision.Bilinear})
	check(err)
	output := must(program.Run(ctx, input))[0]

	canvas := image.NewRGBA(photo.Bounds())
	draw.Draw(canvas, canvas.Rect, photo, canvas.Rect.Min, draw.Src)
	for _, d := range vision.NMS(candidates(output, len(names)), maxIoU) {
		box := back.Box(d.Box).Rectangle().Intersect(canvas.Rect)
		fmt.Printf("%s %.2f %v\n", names[d.Class], d.Score, box)
		for _, edge := range [][4]int{{0, 0, box.Dx(), 2}, {0, 0, 2, box.Dy()}, {0, box.Dy() - 2, box.Dx(), box.Dy()}, {box.Dx() - 2, 0, box.Dx(), box.Dy()}} {
			draw.Draw(canvas, image.Rect(edge[0], edge[1], edge[2], edge[3]).Add(box.Min), image.NewUniform(color.RGBA{255, 0, 0, 255}), image.Point{}, draw.Src)
		}
	}
	file := must(os.Create(os.Args[3]))
	check(png.Encode(file, canvas))
	check(file.Close())
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
