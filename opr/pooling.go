package opr

import (
	"cmp"
	"errors"
	"math"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/raw"
)

// PoolMode says what pooling takes from each window.
type PoolMode string

// The pooling modes.
const (
	MaxPool     PoolMode = "max"
	AveragePool PoolMode = "average"
)

// Pooling takes the maximum or the average of each window. Padding never wins a maximum,
// and a window of padding alone gives -Inf or 0.
//
// A quantized average is the exact sum times float32(scale / count).
type Pooling struct {
	Mode PoolMode
	Window
	// Global makes the whole plane, or volume, the one window. Window must then be left zero.
	Global bool
	// CountPad makes padding count as zeros in an average.
	CountPad bool
	// Ceil keeps a last window that overhangs the padding. The overhang never counts.
	Ceil bool
	// Output is the encoding of a quantized result, if not that of the input.
	Output graph.Encoding
}

func init() { list(Pooling{Window: Square(0, 1, 0)}) }

// Kind implements graph.Op.
func (Pooling) Kind() string { return "Pooling" }

// Over returns the window that slides over an input of that shape.
func (p Pooling) Over(in formats.Shape) Window {
	if !p.Global {
		return p.Window
	}
	w := Square(1, 1, 0)
	w.Kernel = [2]int(in[len(in)-2:])
	if len(in) == 5 {
		w.Depth = Slide{Kernel: in[2], Stride: 1, Dilation: 1}
	}
	return w
}

// Infer implements graph.Op.
func (p Pooling) Infer(in []graph.Type) ([]graph.Type, error) {
	if err := cmp.Or(wantInputs(in, 1), wantImageOrVolume(in), wantOneOf("mode", p.Mode, MaxPool, AveragePool)); err != nil {
		return nil, err
	}
	if p.Global && p.Window != (Window{}) {
		return nil, errors.New("global pooling takes no window")
	}
	x := in[0].Shape
	shape, err := p.Over(x).slide(x, x[formats.C], p.Ceil)
	if err != nil {
		return nil, err
	}
	return resampled(in[0].Encoding, p.Output, shape)
}

// Work implements graph.WorkCounter.
func (p Pooling) Work(in, out []graph.Type) float64 {
	w := p.Over(in[0].Shape)
	return float64(out[0].Shape.Size()) * float64(w.Kernel[0]) * float64(w.Kernel[1]) * float64(max(w.Depth.Kernel, 1))
}

// Eval implements graph.Evaluator.
func (p Pooling) Eval(in, out []*graph.Tensor) error {
	w, from := p.Over(in[0].Shape).asVolume(in[0].Shape)
	_, to := w.asVolume(out[0].Shape)
	_, deep := w.split()
	x, layout := centered(in[0]), formats.NCHW.Layout(from)
	scale := float64(in[0].Scale)
	if !in[0].IsQuantized() {
		scale = 1
	}
	values := raw.Make[float64](out[0].Shape.Size())
	for position, index := range to.Indices() {
		planes, depth := p.taps(deep, 0, index[2], from[2])
		rows, height := p.taps(w, 0, index[3], from[3])
		columns, width := p.taps(w, 1, index[4], from[4])
		sum, greatest := 0.0, math.Inf(-1)
		for _, plane := range planes {
			for _, row := range rows {
				for _, column := range columns {
					v := x[layout.Offset(index[formats.N], index[formats.C], plane, row, column)]
					sum, greatest = sum+v, max(greatest, v)
				}
			}
		}
		if p.Mode == MaxPool {
			values[position] = float64(float32(greatest) * float32(scale))
		} else {
			values[position] = float64(float32(sum) * float32(scale/max(float64(height)*float64(width)*float64(depth), 1)))
		}
	}
	setReals(out[0], values)
	return nil
}

// taps returns the coordinates inside the input that a window covers along one axis, and how many taps count.
func (p Pooling) taps(w Window, i, position, extent int) (inside []int, count int) {
	start, step := w.tap(i, position, 0), w.Dilation[i]
	before := func(limit int) int { return min(max(limit-start+step-1, 0)/step, w.Kernel[i]) }
	for k := before(0); k < before(extent); k++ {
		inside = append(inside, start+k*step)
	}
	if p.CountPad {
		return inside, before(extent + w.Pad[i+2])
	}
	return inside, len(inside)
}
