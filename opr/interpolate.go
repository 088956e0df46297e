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
	"github.com/layoutopt/layoutopt/internal/extent"
)

// Interpolate resamples one axis of float32 or float64 data to Size, by a filter that may be wider than
// [Resize]'s two taps. One for each axis makes a cubic or an antialiased resize.
type Interpolate struct {
	Axis, Size int
	// Mode is Linear or Cubic.
	Mode        Interpolation
	Coordinates Coordinates
	// Factor is the scale, if that is not the ratio of the extents.
	Factor float32
	// CubicA is the parameter of the cubic filter: -0.75 in PyTorch and OpenCV, -0.5 in Pillow.
	CubicA float32
	// Antialias widens the filter by as much as the axis shrinks.
	Antialias bool
	// ExcludeOutside drops the taps beyond the edges, which otherwise read the outer elements.
	ExcludeOutside bool
}

func init() { list(Interpolate{Mode: Cubic, Coordinates: HalfPixel, CubicA: -0.75}) }

// Kind implements graph.Op.
func (Interpolate) Kind() string { return "Interpolate" }

// Infer implements graph.Op.
func (p Interpolate) Infer(in []graph.Type) ([]graph.Type, error) {
	if err := wantInputs(in, 1); err != nil {
		return nil, err
	}
	shape := slices.Clone(in[0].Shape)
	if err := cmp.Or(wantFullFloat(in[0]), wantAxes(shape, p.Axis), wantOneOf("mode", p.Mode, Linear, Cubic), p.Coordinates.validate(), wantAtLeast("size", 1, p.Size)); err != nil {
		return nil, err
	}
	long := float64(p.Factor) * float64(shape[p.Axis])
	switch {
	case shape[p.Axis] == 0:
		return nil, errors.New("the axis is empty")
	case p.Factor != 0 && !extent.AnyOpen(p.Size, shape[p.Axis]) && !(long > float64(p.Size)/4 && long < 4*float64(p.Size)):
		return nil, fmt.Errorf("factor %v does not take %d elements to about %d", p.Factor, shape[p.Axis], p.Size)
	}
	shape[p.Axis] = p.Size
	return one(in[0].Encoding, shape)
}

// reach returns how far the filter goes each way on an axis of that extent, and the scale of its distances.
func (p Interpolate) reach(extent int) (elements, scale float64) {
	elements, scale = 1, 1
	if p.Mode == Cubic {
		elements = 2
	}
	if p.Antialias {
		scale = min(cmp.Or(float64(p.Factor), float64(p.Size)/float64(extent)), 1)
	}
	return elements / scale, scale
}

// Weights returns what output index i reads on an axis of that extent: the weights of the
// neighbouring elements from first on. They add up to 1.
func (p Interpolate) Weights(extent, i int) (first int, weights []float64) {
	r := Resize{Coordinates: p.Coordinates, Size: []int{p.Size}}
	if p.Factor != 0 {
		r.Factors = []float32{p.Factor}
	}
	x := r.coordinate(formats.Shape{extent}, 0, float64(i))
	reach, scale := p.reach(extent)
	low, high := int(math.Floor(x-reach))+1, int(math.Ceil(x+reach))-1
	first = sample.Replicate.Index(low, extent)
	sums, total := make([]float64, sample.Replicate.Index(high, extent)-first+1), 0.0
	for j := low; j <= high; j++ {
		weight := sample.Triangle((float64(j) - x) * scale)
		if p.Mode == Cubic {
			weight = sample.Cubic((float64(j)-x)*scale, float64(p.CubicA))
		}
		at := sample.Replicate.Index(j, extent)
		if at == j || !p.ExcludeOutside {
			sums[at-first], total = sums[at-first]+weight, total+weight
		}
	}
	for _, sum := range sums {
		weights = append(weights, sum/cmp.Or(total, 1))
	}
	return first, weights
}

// Work implements graph.WorkCounter.
func (p Interpolate) Work(in, out []graph.Type) float64 {
	reach, _ := p.reach(in[0].Shape[p.Axis])
	return 4 * reach * float64(out[0].Shape.Size())
}

// Eval implements graph.Evaluator.
func (p Interpolate) Eval(in, out []*graph.Tensor) error {
	x, y := in[0].Float64s(), out[0]
	sources, targets := fibres(in[0].Shape, []int{p.Axis}), fibres(out[0].Shape, []int{p.Axis})
	for i := range p.Size {
		first, weights := p.Weights(in[0].Shape[p.Axis], i)
		for line, source := range sources {
			sum := 0.0
			for j, weight := range weights {
				sum += weight * x[source[first+j]]
			}
			raw.Set(y.DType, y.Data, targets[line][i], sum)
		}
	}
	return nil
}

// Permuted implements Permutable.
func (p Interpolate) Permuted(perm []int) graph.Op {
	p.Axis = slices.Index(perm, p.Axis)
	return p
}
