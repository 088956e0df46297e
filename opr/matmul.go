package opr

import (
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/raw"
)

// MatMul multiplies the matrices in the last two axes of its inputs. The other axes broadcast.
// Both hold floats, or one type of integers, which wrap around, or quantized bytes, which give float32.
// The optimizer turns a product with a constant matrix into a 1x1 convolution.
type MatMul struct{}

func init() { list(MatMul{}) }

// Kind implements graph.Op.
func (MatMul) Kind() string { return "MatMul" }

// Infer implements graph.Op.
func (MatMul) Infer(in []graph.Type) ([]graph.Type, error) {
	if err := wantInputs(in, 2); err != nil {
		return nil, err
	}
	a, b := in[0].Shape, in[1].Shape
	floats := in[0].DType.InFloat32() && in[1].DType.InFloat32()
	alike := in[0].Encoding == in[1].Encoding && !in[0].IsQuantized() && in[0].DType != formats.Bool
	bytes := isQuantizedByte(in[0]) && isQuantizedByte(in[1])
	if !floats && !alike && !bytes || len(a) < 2 || len(b) < 2 || a[len(a)-1] != b[len(b)-2] {
		return nil, fmt.Errorf("it cannot multiply %v by %v", in[0], in[1])
	}
	batch, err := broadcast(a[:len(a)-2], b[:len(b)-2])
	if err != nil {
		return nil, err
	}
	output := in[0].Encoding
	if bytes {
		output = graph.Encoding{}
	}
	return one(output, append(batch, a[len(a)-2], b[len(b)-1]))
}

func isQuantizedByte(t graph.Type) bool { return t.DType.IsByte() && t.IsQuantized() }

// Work implements graph.WorkCounter.
func (MatMul) Work(in, out []graph.Type) float64 {
	return 2 * float64(out[0].Shape.Size()) * float64(in[0].Shape[len(in[0].Shape)-1])
}

// Eval implements graph.Evaluator.
func (MatMul) Eval(in, out []*graph.Tensor) error {
	if out[0].DType.IsFloat() {
		setReals(out[0], multiply(reals, in, out[0].Shape))
	} else {
		setExact(out[0], multiply(exact[int64], in, out[0].Shape))
	}
	return nil
}

func multiply[T float64 | int64](read func(*graph.Tensor) []T, in []*graph.Tensor, shape formats.Shape) []T {
	batch := shape[:len(shape)-2]
	operand := func(t *graph.Tensor) []T {
		return stretched(read(t), t.Shape, slices.Concat(batch, t.Shape[len(t.Shape)-2:]))
	}
	a, b, sums := operand(in[0]), operand(in[1]), raw.Make[T](shape.Size())
	rows, columns, depth := shape[len(batch)], shape[len(batch)+1], in[0].Shape[len(in[0].Shape)-1]
	for i := range batch.Size() {
		product(sums[i*rows*columns:][:rows*columns], a[i*rows*depth:], b[i*depth*columns:], rows, depth, columns)
	}
	return sums
}
