package opr

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/base/sample"
)

// WarpPerspective samples images bilinearly. Its second input holds float32 3x3 matrices, each
// of which maps an output pixel (x, y, 1) to input coordinates, with no half-pixel shift.
// An optional third, of int32, picks the image for each matrix. The border applies to each tap.
type WarpPerspective struct {
	Size        [2]int
	Border      Border
	BorderValue float32
	// Output is the encoding of a quantized result, if not that of the input.
	Output graph.Encoding
}

func init() { list(WarpPerspective{Border: BorderReplicate}) }

// Kind implements graph.Op.
func (WarpPerspective) Kind() string { return "WarpPerspective" }

// Infer implements graph.Op.
func (w WarpPerspective) Infer(in []graph.Type) ([]graph.Type, error) {
	if len(in) != 2 && len(in) != 3 {
		return nil, fmt.Errorf("it has %d inputs, want an image, matrices and perhaps an index", len(in))
	}
	if err := cmp.Or(wantImage(in), wantAtLeast("size", 1, w.Size[:]...), w.Border.validate()); err != nil {
		return nil, err
	}
	x, m := in[0].Shape, in[1].Shape
	switch {
	case x.Size() == 0:
		return nil, errors.New("the image is empty")
	case in[1].DType != formats.Float32 || len(m) != 3 || m[1] != 3 || m[2] != 3:
		return nil, fmt.Errorf("the matrices are %v, want float32 Nx3x3", in[1])
	case len(in) == 2 && m[0] != x[formats.N]:
		return nil, fmt.Errorf("it has %d matrices for %d images, and no index", m[0], x[formats.N])
	case len(in) == 3 && (in[2].DType != formats.Int32 || !in[2].Shape.Equal(m[:1])):
		return nil, fmt.Errorf("the index is %v, want int32 %d", in[2], m[0])
	}
	return resampled(in[0].Encoding, w.Output, formats.Shape{m[0], x[formats.C], w.Size[0], w.Size[1]})
}

// Work implements graph.WorkCounter.
func (WarpPerspective) Work(_, out []graph.Type) float64 { return 8 * float64(out[0].Shape.Size()) }

// Eval implements graph.Evaluator.
func (w WarpPerspective) Eval(in, out []*graph.Tensor) error {
	x, layout, matrices := reals(in[0]), in[0].Layout(), graph.Elements[float32](in[1])
	border, values := sample.Border(w.Border), raw.Make[float64](out[0].Shape.Size())
	for position, index := range out[0].Shape.Indices() {
		n := index[formats.N]
		py, px := sample.Project((*[9]float32)(matrices[9*n:]), index[formats.H], index[formats.W])
		if len(in) == 3 {
			n = int(graph.Elements[int32](in[2])[n])
			if n < 0 || n >= layout.Shape[formats.N] {
				return raw.IndexErrorf("index %d is outside the batch of %d images", n, layout.Shape[formats.N])
			}
		}
		rows, columns := border.At(py, layout.Shape[formats.H]), border.At(px, layout.Shape[formats.W])
		var sum, outside float32
		for i, weight := range sample.Weights(rows, columns) {
			row, column := [2]int{rows.Low, rows.High}[i/2], [2]int{columns.Low, columns.High}[i%2]
			if row >= 0 && column >= 0 {
				sum += float32(weight * float32(x[layout.Offset(n, index[formats.C], row, column)]))
			} else {
				outside += float32(weight * w.BorderValue)
			}
		}
		values[position] = float64(sum + outside)
	}
	setReals(out[0], values)
	return nil
}
