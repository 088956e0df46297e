package opr

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/extent"
)

// Mover is an operator that only picks elements, axis by axis. One copy kernel serves them all,
// your own too, in place of any Eval.
type Mover interface {
	graph.Op
	// IndexMap describes the operator on inputs of these types, which Infer has accepted.
	IndexMap(in []graph.Type) IndexMap
}

// IndexMap says where each element of a Mover's output comes from.
type IndexMap struct {
	// Joined is the axis along which the inputs are laid end to end to make one source.
	Joined int
	// Index returns the source's index along an axis for the output's index i, or -1 for Fill.
	Index func(axis, i int) int
	// Fill is an element as it is stored: a level, if quantized.
	Fill float64
}

// Keeps reports whether m takes the first indices along an axis from where they are.
func (m IndexMap) Keeps(axis, count int) bool {
	if extent.IsOpen(count) { // along such an axis a map is a shift and a step
		count = 2
	}
	for i := range count {
		if m.Index(axis, i) != i {
			return false
		}
	}
	return true
}

// along returns the map that applies index to one axis, and leaves the others alone.
func along(moved int, index func(i int) int) IndexMap {
	return IndexMap{Joined: moved, Index: func(axis, i int) int {
		if axis == moved {
			return index(i)
		}
		return i
	}}
}

func evalMove(op Mover, in, out []*graph.Tensor) error {
	types, layouts := make([]graph.Type, len(in)), make([]formats.Layout, len(in))
	for i, t := range in {
		types[i], layouts[i] = t.Type, t.Layout()
	}
	m, shape, size := op.IndexMap(types), out[0].Shape, out[0].DType.Size()
	if shape.Size() == 0 {
		return nil
	}
	// The last axes that stay as they are move as one run.
	moved := len(shape)
	for moved > 0 && (len(in) == 1 || moved-1 != m.Joined) && shape[moved-1] == in[0].Shape[moved-1] && m.Keeps(moved-1, shape[moved-1]) {
		moved--
	}
	run, source := shape[moved:].Size(), make([]int, moved)
	for position, index := range shape[:moved].Indices() {
		for axis, i := range index {
			source[axis] = m.Index(axis, i)
		}
		if slices.Contains(source, -1) {
			for i := range run {
				raw.Set(out[0].DType, out[0].Data, position*run+i, m.Fill)
			}
			continue
		}
		part := 0
		for ; len(in) > 1 && source[m.Joined] >= in[part].Shape[m.Joined]; part++ {
			source[m.Joined] -= in[part].Shape[m.Joined]
		}
		copy(out[0].Data[position*run*size:][:run*size], in[part].Data[layouts[part].Offset(source...)*size:])
	}
	return nil
}

// copyBytes evaluates an operator that changes only how its input is described.
func copyBytes(in, out []*graph.Tensor) error {
	copy(out[0].Data, in[0].Data)
	return nil
}
