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

// Interpolation says how Resize reads between elements.
type Interpolation string

// The interpolations. After the first two, they take the nearest element, in ONNX's four senses.
const (
	Linear            Interpolation = "linear"
	Cubic             Interpolation = "cubic"   // for GridSample and Interpolate
	Nearest           Interpolation = "nearest" // a tie goes down
	NearestPreferCeil Interpolation = "nearest_prefer_ceil"
	NearestFloor      Interpolation = "nearest_floor"
	NearestCeil       Interpolation = "nearest_ceil"
)

// Coordinates says where an output index lies in the input, as ONNX defines it.
type Coordinates string

// The coordinate transformations.
const (
	HalfPixel          Coordinates = "half_pixel"
	HalfPixelSymmetric Coordinates = "half_pixel_symmetric"
	PyTorchHalfPixel   Coordinates = "pytorch_half_pixel"
	TFHalfPixel        Coordinates = "tf_half_pixel_for_nn"
	AlignCorners       Coordinates = "align_corners"
	Asymmetric         Coordinates = "asymmetric"
)

func (c Coordinates) validate() error {
	return wantOneOf("coordinates", c, HalfPixel, HalfPixelSymmetric, PyTorchHalfPixel, TFHalfPixel, AlignCorners, Asymmetric)
}

// Resize resamples any axes of its input to Size.
type Resize struct {
	Mode        Interpolation
	Coordinates Coordinates
	// Size is the whole shape of the result.
	Size []int
	// Factors holds each axis's scale, where that is not the ratio of the extents.
	Factors []float32
	// RoundedCoordinates finds the nearest element in float32 arithmetic, as ONNX Runtime and PyTorch do.
	// A point that lies exactly between two elements may then fall to either side.
	RoundedCoordinates bool
	Post               []PostOp
	// Output is the encoding of a quantized result, if not that of the input.
	Output graph.Encoding
}

func init() { list(Resize{Mode: Linear, Coordinates: HalfPixel}) }

// Kind implements graph.Op.
func (Resize) Kind() string { return "Resize" }

// Infer implements graph.Op.
func (r Resize) Infer(in []graph.Type) ([]graph.Type, error) {
	if len(in) == 0 {
		return nil, wantInputs(in, 1)
	}
	if err := cmp.Or(
		wantReal(in[0]),
		wantOneOf("mode", r.Mode, Linear, Nearest, NearestPreferCeil, NearestFloor, NearestCeil),
		r.Coordinates.validate(),
		wantPerAxis("size", r.Size, in[0].Shape),
		wantAtLeast("size", 1, r.Size...),
		checkEpilogue(r.Post, r.Size, in),
	); err != nil {
		return nil, err
	}
	if in[0].Shape.Size() == 0 {
		return nil, errors.New("the input is empty")
	}
	if len(r.Factors) > 0 && (len(r.Factors) != len(r.Size) || slices.ContainsFunc(r.Factors, func(f float32) bool { return !(f > 0) || f > math.MaxFloat32 })) {
		return nil, fmt.Errorf("factors %v are not a positive number for each axis", r.Factors)
	}
	return resampled(in[0].Encoding, r.Output, r.Size)
}

// Source returns where output index i reads along an axis of an input of that shape:
// fraction of the way from low to high.
func (r Resize) Source(in formats.Shape, axis, i int) (low, high int, fraction float32) {
	x := r.coordinate(in, axis, float64(i))
	if r.RoundedCoordinates {
		x = r.roundedCoordinate(in, axis, float32(i), x)
	}
	switch r.Mode {
	case Nearest:
		x = math.Ceil(x - 0.5)
	case NearestPreferCeil:
		x = math.Floor(x + 0.5)
	case NearestFloor:
		x = math.Floor(x)
	case NearestCeil:
		x = math.Ceil(x)
	}
	span := sample.Replicate.At(min(max(x, 0), float64(in[axis]-1)), in[axis])
	if span.Fraction == 0 {
		span.High = span.Low
	}
	return span.Low, span.High, span.Fraction
}

// coordinate multiplies before it divides, so that a point on a pixel's edge is found exactly there.
func (r Resize) coordinate(in formats.Shape, axis int, i float64) float64 {
	from, to := float64(in[axis]), float64(r.Size[axis])
	long := to // the extent before it was rounded
	if len(r.Factors) > 0 {
		long = from * float64(r.Factors[axis])
		if float32(long) == float32(to) {
			long = to
		}
	}
	switch {
	case from == to && long == to:
		return i
	case r.Coordinates == Asymmetric:
		return i * from / long
	case r.Coordinates == TFHalfPixel:
		return (i + 0.5) * from / long
	case to == 1 && (r.Coordinates == AlignCorners || r.Coordinates == PyTorchHalfPixel):
		return 0
	case r.Coordinates == AlignCorners:
		return i * (from - 1) / (to - 1)
	case r.Coordinates == HalfPixelSymmetric:
		return (i+0.5+(long-to)/2)*from/long - 0.5
	default:
		return (i+0.5)*from/long - 0.5
	}
}

// roundedCoordinate is coordinate in float32, for the transformations that divide by a rounded scale.
func (r Resize) roundedCoordinate(in formats.Shape, axis int, i float32, exact float64) float64 {
	scale := float32(r.Size[axis]) / float32(in[axis])
	if len(r.Factors) > 0 {
		scale = r.Factors[axis]
	}
	switch {
	case scale == 1:
	case r.Coordinates == Asymmetric:
		return float64(i / scale)
	case r.Coordinates == TFHalfPixel:
		return float64((i + 0.5) / scale)
	case r.Coordinates == HalfPixel || r.Coordinates == PyTorchHalfPixel && r.Size[axis] > 1:
		return float64((i+0.5)/scale - 0.5)
	}
	return exact
}

// Layout implements graph.LayoutRule.
func (Resize) Layout(f formats.OprFormat, in, out []graph.Type) (inputs, outputs []formats.Format, ok bool) {
	inputs, outputs, _ = chainLayout(f, in, out)
	return inputs, outputs, !f.IsHybrid()
}

// Work implements graph.WorkCounter.
func (r Resize) Work(_, out []graph.Type) float64 {
	work := chainWork(r.Post, out[0])
	if r.Mode == Linear {
		work += 8 * float64(out[0].Shape.Size())
	}
	return work
}

// Eval implements graph.Evaluator.
func (r Resize) Eval(in, out []*graph.Tensor) error {
	type tap struct {
		offset int
		weight float32
	}
	x, layout := reals(in[0]), in[0].Layout()
	values := raw.Make[float64](out[0].Shape.Size())
	var taps, split []tap
	for position, index := range out[0].Shape.Indices() {
		taps = append(taps[:0], tap{weight: 1})
		for axis, i := range index {
			low, high, fraction := r.Source(layout.Shape, axis, i)
			split = split[:0]
			for _, t := range taps {
				split = append(split, tap{t.offset + layout.Along(axis, low), t.weight * (1 - fraction)})
				if fraction != 0 {
					split = append(split, tap{t.offset + layout.Along(axis, high), t.weight * fraction})
				}
			}
			taps, split = split, taps
		}
		var sum float32
		for _, t := range taps {
			sum += float32(t.weight * float32(x[t.offset]))
		}
		values[position] = float64(sum)
	}
	evalChain(r.Post, values, in, out[0])
	return nil
}

// Chain implements Chained.
func (r Resize) Chain() []PostOp { return r.Post }

// WithChain implements Chained.
func (r Resize) WithChain(steps []PostOp) Chained {
	r.Post = steps
	return r
}

// Permuted implements Permutable.
func (r Resize) Permuted(perm []int) graph.Op {
	r.Size, r.Factors, r.Post = permuted(r.Size, perm), permuted(r.Factors, perm), permutedChain(r.Post, perm)
	return r
}
