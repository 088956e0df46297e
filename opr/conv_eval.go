package opr

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/raw"
)

// eval sums in float64, which is exact for quantized data. Forward and backward pair the same
// pixels of a large plane, which the window slides over, with those of a small one.
func (c Conv) eval(in []*graph.Tensor, out *graph.Tensor, backward bool) error {
	x, weights, sums := centered(in[0]), c.Weight.Float64s(), raw.Make[float64](out.Shape.Size())
	window, from := c.asVolume(in[0].Shape)
	_, to := c.asVolume(out.Shape)
	_, shape := c.asVolume(c.Weight.Shape)
	plane := func(values []float64, shape formats.Shape, n, channel int) volume {
		size := shape[2:].Size()
		return volume{values[(n*shape[formats.C]+channel)*size:][:size], shape[2], shape[3], shape[4]}
	}
	for n := range out.Shape[formats.N] {
		if !backward && c.Groups == 1 && c.Window == Square(1, 1, 0) && c.WeightZero == nil {
			size := out.Shape[formats.C:].Size()
			product(sums[n*size:][:size], weights, x[n*in[0].Shape[formats.C:].Size():], shape[0], shape[1], out.Shape[formats.H:].Size())
			continue
		}
		for position, index := range shape.Indices() {
			small, large := index[0], index[0]/(shape[0]/c.Groups)*shape[1]+index[1]
			if backward {
				weight := weights[position] - float64(c.Zero(large))
				window.pairSlices(plane(x, from, n, small), plane(sums, to, n, large), index[2:], weight, true)
			} else {
				weight := weights[position] - float64(c.Zero(small))
				window.pairSlices(plane(sums, to, n, small), plane(x, from, n, large), index[2:], weight, false)
			}
		}
	}
	c.finish(sums, in, out)
	return nil
}

type image struct {
	pixels        []float64
	height, width int
}

type volume struct {
	voxels               []float64
	depth, height, width int
}

func (v volume) slice(z int) image {
	size := v.height * v.width
	return image{v.voxels[z*size:][:size], v.height, v.width}
}

// pairSlices is pair for each two slices that a weight joins.
func (w Window) pairSlices(small, large volume, tap []int, weight float64, backward bool) {
	for z := range small.depth {
		other := z*w.Depth.Stride - w.Depth.Pad[0] + tap[0]*w.Depth.Dilation
		if other >= 0 && other < large.depth {
			w.pair(small.slice(z), large.slice(other), tap[1:], weight, backward)
		}
	}
}

// pair adds the products of one weight: into the small plane, or backward into the large one.
func (w Window) pair(small, large image, tap []int, weight float64, backward bool) {
	left, stride := w.tap(1, 0, tap[1]), w.Stride[1]
	// The columns from first to end meet the large plane.
	first, end := max(stride-1-left, 0)/stride, min(max(large.width-left+stride-1, 0)/stride, small.width)
	for y := range small.height {
		row := w.tap(0, y, tap[0])
		if row < 0 || row >= large.height {
			continue
		}
		smallRow, largeRow := small.pixels[y*small.width:][:small.width], large.pixels[row*large.width:][:large.width]
		for x := first; backward && x < end; x++ {
			largeRow[left+x*stride] += weight * smallRow[x]
		}
		for x := first; !backward && x < end; x++ {
			smallRow[x] += weight * largeRow[left+x*stride]
		}
	}
}

// withReciprocalScale has a chain multiply by the reciprocal of out's scale, as a convolution does
// in place of dividing by it. The last step cancels that division.
func withReciprocalScale(steps []PostOp, out *graph.Tensor) []PostOp {
	if !out.IsQuantized() || len(steps) > 0 && steps[len(steps)-1].scalesBy(out.Scale) {
		return steps
	}
	times := func(k float32) PostOp { return PostOp{Mode: Mul, Value: graph.TensorOf([]float32{k})} }
	return append(slices.Clip(steps), times(1/out.Scale), times(out.Scale))
}

// finish adds the bias to the sums, and takes them through the post-ops to the output.
func (c Conv) finish(sums []float64, in []*graph.Tensor, out *graph.Tensor) {
	channels, pixels := out.Shape[formats.C], out.Shape[formats.H:].Size()
	bias := make([]float64, channels)
	if c.Bias != nil {
		bias = c.Bias.Float64s()
	}
	for plane := range len(sums) / pixels {
		channel, values := plane%channels, sums[plane*pixels:][:pixels]
		for i := range values {
			values[i] += bias[channel]
		}
		if in[0].IsQuantized() {
			m := c.Multiplier(in[0].Scale, channel)
			for i, sum := range values {
				values[i] = float64(float32(int32(int64(sum))) * m)
			}
		}
	}
	if !c.RequantizesOnce() {
		evalChain(withReciprocalScale(c.Post, out), sums, in, out)
		return
	}
	for i, v := range sums {
		steps := float32(v)
		for _, p := range c.Post {
			low, high, _ := p.Bounds()
			steps = min(max(steps, low/out.Scale), high/out.Scale)
		}
		sums[i] = level(steps, out.Encoding)
	}
	out.SetFloat64s(sums)
}
