// Package dense says how a product with a constant matrix is done as a 1x1 convolution,
// for the ONNX importer and the simplifier alike.
package dense

import (
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
)

// largestBatch is the most rows that are taken for a batch of vectors. More are the pixels of one image.
const largestBatch = 64

// Builder adds nodes to a graph.
type Builder struct {
	Reshape   func(x *graph.Value, shape ...int) *graph.Value
	Transpose func(x *graph.Value, perm ...int) *graph.Value
	// Convolve applies the 1x1 convolution whose weight is the matrix.
	Convolve func(x *graph.Value) *graph.Value
}

// Multiply multiplies the last axis of x by the matrix. The result has the product's elements in
// order, and is left for the caller to reshape.
func (b Builder) Multiply(x *graph.Value) *graph.Value {
	last := len(x.Shape) - 1
	rows, depth := x.Shape[:last].Size(), x.Shape[last]
	var pixels formats.Shape // channels last
	switch {
	case rows == 1 || last == 1 && rows <= largestBatch:
		return b.Convolve(b.Reshape(x, rows, depth, 1, 1))
	case last <= 2:
		pixels = formats.Shape{x.Shape[:last-1].Size(), 1, x.Shape[last-1], depth}
	default:
		pixels = append(formats.Shape{x.Shape[:last-2].Size()}, x.Shape[last-2:]...)
	}
	return b.Transpose(b.Convolve(b.Transpose(b.Reshape(x, pixels...), 0, 3, 1, 2)), 0, 2, 3, 1)
}
