package opr

import (
	"cmp"
	"slices"

	"github.com/layoutopt/layoutopt/graph"
)

// builtins is the one list of operators. The keys of model files and the built-in contexts derive from it.
var builtins []graph.Op

// list adds an operator, whose attributes are those that a model file gets by leaving them out.
func list(defaults graph.Op) { builtins = append(builtins, defaults) }

// All returns one of each operator of this package, in the order of their kinds.
// Each has the attributes that a model file gets by leaving them out.
func All() []graph.Op {
	return slices.SortedFunc(slices.Values(builtins), func(a, b graph.Op) int { return cmp.Compare(a.Kind(), b.Kind()) })
}
