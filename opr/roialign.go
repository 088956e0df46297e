package opr

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/base/sample"
)

// RoiAlign pools boxes of float32 or float64 images to Size. Its second input holds a row of x1, y1, x2, y2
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
	if err := cmp.Or(wantInputs(in, 3), wantOneOf("mode", r.Mode, AveragePool, MaxPool), wantAtLeast("size", 1, r.Size[:]...)); err != nil {
		return nil, err
	}
	x, boxes := in[0].Shape, in[1].Shape
	switch {
	case r.Points < 0 || r.Points > sample.MostPoints:
		return nil, fmt.Errorf("points %d is outside the range 0 to %d", r.Points, sample.MostPoints)
	case wantFullFloat(in[0]) != nil || len(x) != 4:
		return nil, fmt.Errorf("the input is %v, want images of float32 or float64", in[0])
	case x[formats.H:].Size() == 0:
		return nil, errors.New("the image is empty")
	case in[1].DType != in[0].DType || len(boxes) != 2 || boxes[1] != 4:
		return nil, fmt.Errorf("the boxes are %v, want %v Nx4", in[1], in[0].DType)
	case wantIndices(in[2]) != nil || !in[2].Shape.Equal(boxes[:1]):
		return nil, fmt.Errorf("the indices are %v, want %d of int32 or int64", in[2], boxes[0])
	}
	return one(in[0].Encoding, formats.Shape{boxes[0], x[formats.C], r.Size[0], r.Size[1]})
}

// Layout implements graph.LayoutRule.
func (RoiAlign) Layout(f formats.OprFormat, in, out []graph.Type) (inputs, outputs []formats.Format, ok bool) {
	if in[0].DType == formats.Float64 {
		return rowMajorLayout(f, in, out)
	}
	return slices.Repeat([]formats.Format{f.In}, len(in)), []formats.Format{f.In}, !f.IsHybrid()
}

// Work implements graph.WorkCounter.
func (r RoiAlign) Work(_, out []graph.Type) float64 {
	points := float64(cmp.Or(r.Points, 2))
	return 8 * points * points * float64(out[0].Shape.Size())
}

// Loop implements Looper, for float64. A run is one channel of one box.
func (r RoiAlign) Loop(operands []Operand) (Loop, bool) {
	x, boxes, indexType := operands[0], operands[1].Shape[0], operands[2].DType
	channels, height, width := x.Shape[formats.C], x.Shape[formats.H], x.Shape[formats.W]
	points := float64(cmp.Or(r.Points, 2))
	return Loop{Count: boxes * channels, Cycles: 60 * points * points, Run: func(i int, out []byte, in [4][]byte) error {
		box, image := raw.Slice[float64](in[1])[i/channels*4:], raw.Integer(indexType, in[2], i/channels)
		if image < 0 || image >= int64(x.Shape[formats.N]) {
			return raw.IndexErrorf("index %d is outside the batch of %d images", image, x.Shape[formats.N])
		}
		plane, y := raw.Slice[float64](in[0])[(int(image)*channels+i%channels)*height*width:], raw.Slice[float64](out)
		down, across := r.divide(box[1], box[3], r.Size[0], height), r.divide(box[0], box[2], r.Size[1], width)
		for bin := range y {
			sum, greatest, points := 0.0, math.Inf(-1), down.points*across.points
			for point := range points {
				rows, rowWeights, inRows := down.at(bin/r.Size[1], point/across.points)
				columns, columnWeights, inColumns := across.at(bin%r.Size[1], point%across.points)
				for corner := range 4 {
					tap := 0.0
					if inRows && inColumns {
						tap = rowWeights[corner/2] * columnWeights[corner%2] * plane[rows[corner/2]*width+columns[corner%2]]
					}
					sum, greatest = sum+tap, max(greatest, tap)
				}
			}
			y[bin] = r.pooled(sum, greatest, points)
		}
		return nil
	}}, x.DType == formats.Float64
}

// bins is [sample.Bins] in float64, on an axis of so many pixels.
type bins struct {
	start, size    float64
	points, pixels int
}

func (r RoiAlign) divide(low, high float64, count, pixels int) bins {
	low, high = low*float64(r.SpatialScale), high*float64(r.SpatialScale)
	b := bins{low, max(high-low, 1) / float64(count), r.Points, pixels}
	if r.HalfPixel {
		b.start, b.size = low-0.5, (high-low)/float64(count)
	}
	if r.Points == 0 && b.size > 0 {
		b.points = int(min(math.Ceil(b.size), sample.MostPoints))
	}
	return b
}

func (b bins) at(bin, point int) (pixels [2]int, weights [2]float64, inside bool) {
	x := b.start + float64(bin)*b.size + (float64(point)+0.5)*b.size/float64(b.points)
	low, fraction := math.Modf(min(max(x, 0), float64(b.pixels-1)))
	return [2]int{int(low), min(int(low)+1, b.pixels-1)}, [2]float64{1 - fraction, fraction}, x >= -1 && x <= float64(b.pixels)
}

// pooled returns a bin's result, given its taps' sum and the greatest of them.
func (r RoiAlign) pooled(sum, greatest float64, points int) float64 {
	if r.Mode == MaxPool && points > 0 {
		return greatest
	}
	return sum / float64(max(points, 1))
}

// Eval implements graph.Evaluator.
func (r RoiAlign) Eval(in, out []*graph.Tensor) error {
	if in[0].DType == formats.Float64 {
		return evalLoop(r, in, out)
	}
	x, boxes, images, layout := graph.Elements[float32](in[0]), graph.Elements[float32](in[1]), exact[int64](in[2]), in[0].Layout()
	regions := sample.Regions{Scale: r.SpatialScale, Points: r.Points, HalfPixel: r.HalfPixel}
	for position, index := range out[0].Shape.Indices() {
		box, image := boxes[4*index[formats.N]:], images[index[formats.N]]
		if image < 0 || image >= int64(layout.Shape[formats.N]) {
			return raw.IndexErrorf("index %d is outside the batch of %d images", image, layout.Shape[formats.N])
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
		graph.Elements[float32](out[0])[position] = float32(r.pooled(sum, greatest, points))
	}
	return nil
}
