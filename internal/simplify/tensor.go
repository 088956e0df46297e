package simplify

import (
	"bytes"
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/extent"
)

var infinity = float32(math.Inf(1))

func finite(x float32) bool { return -infinity < x && x < infinity }

// isModerate reports whether a factor is small enough to move from one operand to another without an overflow.
func isModerate(k float32) bool { return max(k, -k) <= 0x1p32 }

func isOne(x float32) bool { return x == 1 }

func scalar(x float32) *graph.Tensor { return graph.TensorOf([]float32{x}) }

func floats(t *graph.Tensor) []float32 { return graph.Elements[float32](t) }

func ones(rank int) formats.Shape { return slices.Repeat(formats.Shape{1}, rank) }

// raised returns shape with leading axes of 1, as broadcasting reads it.
func raised(shape formats.Shape, rank int) formats.Shape {
	return append(ones(rank-len(shape)), shape...)
}

func reshaped(t *graph.Tensor, shape ...int) *graph.Tensor {
	return &graph.Tensor{Type: t.Reshaped(shape...), Data: t.Data}
}

// evaluate runs an operator with one output on the reference evaluator. It is for small tensors.
func evaluate(op graph.Op, in ...*graph.Tensor) *graph.Tensor {
	types := lists.Map(in, func(t *graph.Tensor) graph.Type { return t.Type })
	types, err := op.Infer(types)
	bail.If(err)
	out := graph.NewTensor(types[0])
	bail.If(op.(graph.Evaluator).Eval(in, []*graph.Tensor{out}))
	return out
}

// compact returns the least tensor that broadcasts to t.
func compact(t *graph.Tensor) *graph.Tensor {
	for axis, extent := range t.Shape {
		if extent > 1 && len(t.Data) > 0 && repeatsAlong(t, axis) {
			t = gathered(t, axis, []int{0})
		}
	}
	return t
}

func repeatsAlong(t *graph.Tensor, axis int) bool {
	run := t.Shape[axis+1:].Size() * t.DType.Size()
	for block := range slices.Chunk(t.Data, run*t.Shape[axis]) {
		if !bytes.Equal(block[run:], block[:len(block)-run]) {
			return false
		}
	}
	return true
}

// gathered is opr.Gather, fast enough for weights.
func gathered(t *graph.Tensor, axis int, indices []int) *graph.Tensor {
	shape := slices.Clone(t.Shape)
	shape[axis] = len(indices)
	out := graph.NewTensor(t.Reshaped(shape...))
	run := shape[axis+1:].Size()
	if t.DType.Size() == 4 {
		gatherRuns(raw.Slice[uint32](out.Data), raw.Slice[uint32](t.Data), run, t.Shape[axis], indices)
	} else {
		gatherRuns(out.Data, t.Data, run*t.DType.Size(), t.Shape[axis], indices)
	}
	return out
}

func gatherRuns[T byte | uint32](to, from []T, run, extent int, indices []int) {
	for block := range slices.Chunk(from, max(run*extent, 1)) {
		for i, index := range indices {
			if run == 1 {
				to[i] = block[index]
			} else {
				copy(to[i*run:][:run], block[index*run:])
			}
		}
		to = to[len(indices)*run:]
	}
}

// larger reports whether one count of elements is more than another, if need be for large inputs.
func larger(a, b int) bool { return extent.Eventually(a) > extent.Eventually(b) }
