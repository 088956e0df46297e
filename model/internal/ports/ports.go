// Package ports works out what a caller asks of a model's inputs and outputs, whatever its file format.
package ports

import (
	"log/slog"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/memo"
	"github.com/layoutopt/layoutopt/model/internal/stored"
)

// Open is the extent of a dimension that the model leaves to its caller.
const Open = -1

// Input is an input, or an output, as a file declares it. A nil Shape leaves even the rank open.
type Input struct {
	Name  string
	DType formats.DType
	Shape formats.Shape
	// Names holds the name of each dimension, or is nil. One with no name has "".
	Names []string
	// Saved holds the ranges that the file gives to open dimensions, or is zero.
	Saved formats.ShapeRange
}

// Request says which graph to make of a model.
type Request struct {
	// Shapes goes by input, and Extents by the names of dimensions.
	Shapes  map[string]formats.Shape
	Extents map[string]int
	// Ranges bounds open extents among the Shapes. See [Limits.Apply].
	Ranges map[int]graph.Range
	// Constants holds the inputs that are fixed, as row-major tensors of their types.
	Constants map[string]*graph.Tensor
	// Outputs, if not empty, takes the place of the model's own.
	Outputs []string
	Budget  *stored.Budget
	// KeepUnknown makes an opaque node of an operator that we lack.
	KeepUnknown bool
	// Refuted holds conditions on open extents that are known to be false.
	Refuted []int
	// Folded may be nil.
	Folded *memo.Memo
	// Logger, if not nil, is warned of what is ignored or approximated.
	Logger *slog.Logger
}

// DropUnread removes the inputs that nothing reads, as is right for a graph that was cut short.
func DropUnread(g *graph.Graph) {
	uses := g.Uses()
	g.Inputs = slices.DeleteFunc(g.Inputs, func(p graph.Port) bool { return len(uses[p.Value]) == 0 })
}
