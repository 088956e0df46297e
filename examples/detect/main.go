// Detect draws what an Ultralytics YOLO model finds in a photo.
//
//	yolo export model=yolo11n.pt format=onnx
//	go run ./examples/detect yolo11n.onnx photo.jpg boxes.png
package main

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"log"
	"os"

	"gopkg.in/yaml.v3"

	"github.com/layoutopt/layoutopt"
	"github.com/layoutopt/layoutopt/model"
	"github.com/layoutopt/layoutopt/vision"
)

const minScore, maxIoU = 0.25, 0.7

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: detect MODEL PHOTO OUT.png")
	}
	ctx, net, photo := context.Background(), must(layoutopt.Load(os.Args[1])), must(model.ReadImage(os.Args[2]))
	names, size := map[int]string{}, [2]int{640, 640} // the exporter writes both as Python literals, which YAML reads
	check(yaml.Unmarshal([]byte(net.Metadata()["names"]), &names))
	check(yaml.Unmarshal([]byte(net.Metadata()["imgsz"]), &size))
	if len(names) == 0 {
		log.Fatal("the model names no classes, so it is not an Ultralytics export")
	}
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
	var file bytes.Buffer
	check(png.Encode(&file, canvas))
	check(os.WriteFile(os.Args[3], file.Bytes(), 0o666))
}

func candidates(output *layoutopt.Tensor, classes int) (found []vision.Detection) {
	v, n := must(layoutopt.ElementsOf[float32](output)), output.Shape[2]
	if n == 6 { // the model has chosen its boxes itself: each row has corners, a score and a class
		for ; len(v) > 0 && v[4] >= minScore; v = v[6:] {
			found = append(found, vision.Detection{Box: vision.Box{X0: v[0], Y0: v[1], X1: v[2], Y1: v[3]}, Score: v[4], Class: int(v[5])})
		}
		return found
	}
	for i, score := range v[4*n:][:classes*n] { // each of n columns has a centre, a size, and a score for each class
		if at := i % n; score >= minScore {
			found = append(found, vision.Detection{Box: vision.BoxAround(v[at], v[n+at], v[2*n+at], v[3*n+at]), Score: score, Class: i / n})
		}
	}
	return found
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
