package simplify

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/dense"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/chain"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
	"github.com/layoutopt/layoutopt/opr"
)

// leastKeptMatrix is the size from which a product's matrix stays as the model has it, and takes in no scale.
// A post-op costs next to nothing beside so long a sum, and a copy would double the model's memory.
const leastKeptMatrix = 128 << 10

// convolveMatrices makes a 1x1 convolution of a product with a constant matrix.
func convolveMatrices(e *editor, n *graph.Node) {
	if !chain.Is[opr.MatMul](n) || !all(n.Inputs, isFloat32) || n.Inputs[0].Shape.Size() == 0 {
		return
	}
	shape := result(n).Shape
	if matrix, ok := constantMatrix(n.Inputs[1]); ok {
		weight := &graph.Tensor{Type: graph.Float32(matrix.Shape[1], matrix.Shape[0], 1, 1).In(opr.InputMajor), Data: matrix.Data}
		if len(matrix.Data) < leastKeptMatrix || slices.Min(matrix.Shape) == 1 {
			weight = e.rowMajor(weight)
		}
		convolve := func(x *graph.Value) *graph.Value { return e.pointwise(n, weight, x) }
		e.set(n, opr.Reshape{Shape: shape}, dense.Builder{Reshape: e.reshape, Transpose: e.transpose, Convolve: convolve}.Multiply(n.Inputs[0]))
	} else if matrix, ok := constantMatrix(n.Inputs[0]); ok {
		x := e.reshape(n.Inputs[1], shape[:len(shape)-2].Size(), matrix.Shape[1], 1, lastExtent(shape))
		e.set(n, opr.Reshape{Shape: shape}, e.pointwise(n, reshaped(matrix, matrix.Shape[0], matrix.Shape[1], 1, 1), x))
	}
}

// multiplyBytes decides whether a product of quantized values converts them first.
//
//	MatMul(TypeCvt(a), TypeCvt(b))  <=>  MatMul(a, b)
func multiplyBytes(e *editor, n *graph.Node) {
	if !chain.Is[opr.MatMul](n) {
		return
	}
	wanted := e.options.ByteMatMul && lastExtent(n.Inputs[0].Shape) <= task.MaxByteDepth
	a, b := dequantizedFrom(n.Inputs[0]), dequantizedFrom(n.Inputs[1])
	switch {
	case wanted && a != nil && b != nil:
		e.set(n, n.Op, a, b)
	case !wanted && isQuantized(n.Inputs[0]):
		e.set(n, n.Op, e.add(n.Name+"/left", opr.TypeCvt{}, n.Inputs[0]), e.add(n.Name+"/right", opr.TypeCvt{}, n.Inputs[1]))
	}
}

func constantMatrix(v *graph.Value) (*graph.Tensor, bool) {
	c, ok := chain.As[opr.Constant](v.Producer)
	shape := v.Shape[len(v.Shape)-2:]
	if ok && shape.Size() == v.Shape.Size() {
		return reshaped(c.Value, shape...), true
	}
	return nil, false
}

// pointwise adds the convolution that does the work of n, and so takes its name.
func (e *editor) pointwise(n *graph.Node, weight *graph.Tensor, x *graph.Value) *graph.Value {
	conv := opr.Conv{Window: opr.Square(1, 1, 0), Groups: 1}
	conv.Weight = weight
	y := e.add(n.Name+"/pixels", opr.ConvBias{Conv: conv}, x)
	swapNames(n, y.Producer)
	return y
}

// transposeMatrices leaves every weight in PyTorch's order.
func transposeMatrices(e *editor, n *graph.Node) {
	if conv, ok := forward(n); ok && !e.options.KeepMatrices && isInputMajor(conv.Weight) {
		conv.Weight = e.rowMajor(conv.Weight)
		n.Op = chain.WithConv(n.Op, conv)
	}
}

func isInputMajor(weight *graph.Tensor) bool { return weight.Format == opr.InputMajor }

// rowMajor returns a convolution's weight in PyTorch's order.
func (e *editor) rowMajor(weight *graph.Tensor) *graph.Tensor {
	if !isInputMajor(weight) {
		return weight
	}
	return e.derive("transposed", func() *graph.Tensor { return transposedMatrix(weight) }, weight)
}

// transposedMatrix works on strips of rows, so that it writes whole cache lines.
func transposedMatrix(t *graph.Tensor) *graph.Tensor {
	const strip = 16
	rows, columns := t.Shape[1], t.Shape[0]
	out := &graph.Tensor{Type: t.In(formats.NCHW), Data: raw.Weights(len(t.Data))}
	from, to := floats(t), floats(out)
	for top := 0; top < rows; top += strip {
		for column := range columns {
			line := to[column*rows+top:][:min(strip, rows-top)]
			for i := range line {
				line[i] = from[(top+i)*columns+column]
			}
		}
	}
	return out
}
