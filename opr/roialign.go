package opr

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/sample"
)

// RoiAlign pools boxes of float32 images to Size. Its second input holds a row of x1, y1, x2, y2
// for each box, and its third the index of each box's image. A bin is sampled bilinearly at a grid
// of points. As in ONNX, the max mode takes the greatest weighted tap, not the greatest sample.
type RoiAlign struct {
	Mode PoolMode
	Size [2]int
	// SpatialScale takes the boxes' coordinates to pixels.
	SpatialScale float32
	// Points is how many a bin has along each axis, or 0 for about one to a pixel.
	Points int
	// HalfPixel puts pixels' centres at halves. Without it, a box is at least one pixel wide.
	HalfPixel bool
}

func init() { list(RoiAlign{Mode: AveragePool, SpatialScale: 1}) }

// Kind implements graph.Op.
func (RoiAlign) Kind() string { return "RoiAlign" }

// Infer implements graph.Op.
func (r RoiAlign) Infer(in []graph.Type) ([]graph.Type, error) {
	if err := cmp.Or(wantInputs(in, 3), wantImage(in), wantOneOf("mode", r.Mode, AveragePool, MaxPool), wantAtLeast("size", 1, r.Size[:]...)); err != nil {
		return nil, err
	}
	x, boxes := in[0].Shape, in[1].Shape
	switch {
	case r.Points < 0 || r.Points > sample.MostPoints:
		return nil, fmt.Errorf("points %d is outside the range 0 to %d", r.Points, sample.MostPoints)
	case in[0].DType != formats.Float32:
		return nil, fmt.Errorf("the input is %v, want float32", in[0].Encoding)
	case x[formats.H:].Size() == 0:
		return nil, errors.New("the image is empty")
	case in[1].DType != formats.Float32 || len(boxes) != 2 || boxes[1] != 4:
		return nil, fmt.Errorf("the boxes are %v, want float32 Nx4", in[1])
	case wantIndices(in[2]) != nil || !in[2].Shape.Equal(boxes[:1]):
		return nil, fmt.Errorf("the indices are %v, want %d of int32 or int64", in[2], boxes[0])
	}
	return one(in[0].Encoding, formats.Shape{boxes[0], x[formats.C], r.Size[0], r.Size[1]})
}

// Work implements graph.WorkCounter.
func (r RoiAlign) Work(_, out []graph.Type) float64 {
	points := float64(cmp.Or(r.Points, 2))
	return 8 * points * points * float64(out[0].Shape.Size())
}

// Eval implements graph.Evaluator.
func (r RoiAlign) Eval(in, out []*graph.Tensor) error {
	x, boxes, images, layout := graph.Elements[float32](in[0]), graph.Elements[float32](in[1]), exact[int64](in[2]), in[0].Layout()
	regions := sample.Regions{Scale: r.SpatialScale, Points: r.Points, HalfPixel: r.HalfPixel}
	for position, index := range out[0].Shape.Indices() {
		box, image := boxes[4*index[formats.N]:], images[index[formats.N]]
		if image < 0 || image >= int64(layout.Shape[formats.N]) {
			return fmt.Errorf("index %d is outside the batch of %d images", image, layout.Shape[formats.N])
		}
		down, across := regions.Divide(box[1], box[3], r.Size[0]), regions.Divide(box[0], box[2], r.Size[1])
		sum, greatest, points := 0.0, math.Inf(-1), down.Points*across.Points
		for point := range points {
			rows, inRows := down.At(index[formats.H], point/across.Points, layout.Shape[formats.H])
			columns, inColumns := across.At(index[formats.W], point%across.Points, layout.Shape[formats.W])
			for i, weight := range sample.Weights(rows, columns) {
				tap := 0.0
				if inRows && inColumns {
					row, column := [2]int{rows.Low, rows.High}[i/2], [2]int{columns.Low, columns.High}[i%2]
					tap = float64(weight) * float64(x[layout.Offset(int(image), index[formats.C], row, column)])
				}
				sum, greatest = sum+tap, max(greatest, tap)
			}
		}
		result := sum / float64(max(points, 1))
		if r.Mode == MaxPool && points > 0 {
			result = greatest
		}
		graph.Elements[float32](out[0])[position] = float32(result)
	}
	return nil
}
