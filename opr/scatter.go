package opr

import (
	"cmp"
	"fmt"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/raw"
)

// ScatterElements gives its first input, with the elements that a [GatherElements] of the first two
// would pick replaced by those of the third. Updates apply in row-major order.
type ScatterElements struct {
	Axis int
	// Reduction, if not empty, combines an update with what is there: add, mul, min or max.
	Reduction Operation
}

func init() { list(ScatterElements{}) }

// Kind implements graph.Op.
func (ScatterElements) Kind() string { return "ScatterElements" }

// Infer implements graph.Op.
func (s ScatterElements) Infer(in []graph.Type) ([]graph.Type, error) {
	return inferScatter(GatherElements{s.Axis}, s.Reduction, in)
}

// Layout implements graph.LayoutRule.
func (ScatterElements) Layout(f formats.OprFormat, in, out []graph.Type) (inputs, outputs []formats.Format, ok bool) {
	return rowMajorLayout(f, in, out)
}

// Eval implements graph.Evaluator.
func (s ScatterElements) Eval(in, out []*graph.Tensor) error {
	positions, err := GatherElements{s.Axis}.positions(in[0], in[1])
	return cmp.Or(err, scatter(s.Reduction, positions, in[0], in[2], out[0]))
}

// ScatterND is to [GatherND] as [ScatterElements] is to [GatherElements].
type ScatterND struct {
	// Reduction, if not empty, combines an update with what is there: add, mul, min or max.
	Reduction Operation
}

func init() { list(ScatterND{}) }

// Kind implements graph.Op.
func (ScatterND) Kind() string { return "ScatterND" }

// Infer implements graph.Op.
func (s ScatterND) Infer(in []graph.Type) ([]graph.Type, error) {
	return inferScatter(GatherND{}, s.Reduction, in)
}

// Layout implements graph.LayoutRule.
func (ScatterND) Layout(f formats.OprFormat, in, out []graph.Type) (inputs, outputs []formats.Format, ok bool) {
	return rowMajorLayout(f, in, out)
}

// Eval implements graph.Evaluator.
func (s ScatterND) Eval(in, out []*graph.Tensor) error {
	positions, err := GatherND{}.positions(in[0], in[1])
	return cmp.Or(err, scatter(s.Reduction, positions, in[0], in[2], out[0]))
}

func inferScatter(gather graph.Op, reduction Operation, in []graph.Type) ([]graph.Type, error) {
	if err := wantInputs(in, 3); err != nil {
		return nil, err
	}
	picked, err := gather.Infer(in[:2])
	if err != nil {
		return nil, err
	}
	want := picked[0]
	if in[2].Encoding != want.Encoding || !in[2].Shape.Equal(want.Shape) {
		return nil, fmt.Errorf("the updates are %v %v, want %v", in[2].Encoding, in[2].Shape, want)
	}
	if reduction != "" {
		if err := cmp.Or(wantOneOf("reduction", reduction, OpAdd, OpMul, OpMin, OpMax), wantPlainNumbers(in[0])); err != nil {
			return nil, err
		}
	}
	return one(in[0].Encoding, in[0].Shape)
}

func wantPlainNumbers(t graph.Type) error {
	if t.DType != formats.Float32 && t.DType != formats.Float64 && !isInteger(t) {
		return fmt.Errorf("an input is %v, want float32, float64, or integers with no scale", t.Encoding)
	}
	return nil
}

func scatter(reduction Operation, positions []int, data, updates, out *graph.Tensor) error {
	copy(out.Data, data.Data)
	d, size := data.DType, data.DType.Size()
	switch {
	case reduction == "":
		for i, position := range positions {
			copy(out.Data[position*size:][:size], updates.Data[i*size:])
		}
	case d.IsFloat():
		for i, position := range positions {
			raw.Set(d, out.Data, position, onFloats(reduction, raw.Get(d, out.Data, position), raw.Get(d, updates.Data, i)))
		}
	default:
		return byClass(d, nil, scatterIntegers[int64], scatterIntegers[uint64])(reduction, positions, updates, out)
	}
	return nil
}

func scatterIntegers[T whole](reduction Operation, positions []int, updates, out *graph.Tensor) error {
	others := exact[T](updates)
	for i, position := range positions {
		v, err := onIntegers(reduction, T(raw.Integer(out.DType, out.Data, position)), others[i])
		if err != nil {
			return err
		}
		raw.SetInteger(out.DType, out.Data, position, int64(v))
	}
	return nil
}
