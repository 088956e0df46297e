package ports

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/extent"
)

// A mismatch is a fault in a node that reads open extents. It may come only of their being open.
type mismatch struct {
	extent.FixedError
	// shapes holds those of the node's inputs.
	shapes []formats.Shape
}

// AsMismatch marks the fault of a node for [Narrowing], if the shapes of its inputs or the other extents that it reads are open.
func AsMismatch(err error, shapes []formats.Shape, others ...int) error {
	extents := slices.Concat(others, slices.Concat(shapes...))
	_, known := errors.AsType[*extent.FixedError](err)
	if known || !extent.AnyOpen(extents...) {
		return err
	}
	return &mismatch{extent.FixedError{Extents: extents, Err: err}, shapes}
}

// Narrowing calls build for inputs whose extents may be open. Where the model needs more of them than that,
// such as two to be equal, or one to be a multiple of 32, the graph's inputs say so.
func Narrowing[B any](r Request, build func(Request) B) (b B) {
	const mostTries = 12
	budget, needs := *r.Budget, map[string]string{}
	for try := 0; ; try++ {
		err := bail.Try(func() { b = build(r) })
		fault, open := errors.AsType[*mismatch](err)
		if !open {
			bail.If(err)
			for _, name := range slices.Sorted(maps.Keys(needs)) {
				r.Logger.Warn(name + " must " + needs[name])
			}
			return b
		}
		narrower := fault.remedy(r.Shapes)
		if len(narrower) == 0 || try == mostTries {
			bail.If(&fault.FixedError)
		}
		for wide, narrow := range narrower {
			from, to := extent.Symbols(wide)[0], extent.Symbols(narrow)[0]
			if len(r.Ranges) > 0 && from.Name == to.Name {
				needs[from.Name] = fmt.Sprintf("be a multiple of %d, because of %v", to.Step, fault.Err)
			} else if len(r.Ranges) > 0 {
				needs[from.Name] = fmt.Sprintf("equal %s, because of %v", to.Name, fault.Err)
			}
		}
		*r.Budget, r.Shapes = budget, maps.Clone(r.Shapes)
		for name, shape := range r.Shapes {
			r.Shapes[name] = slices.Clone(shape)
			for axis, e := range shape {
				if s, ok := narrower[e]; ok {
					r.Shapes[name][axis] = s
				}
			}
		}
	}
}

// remedy returns symbols to try in the place of others.
func (m *mismatch) remedy(inputs map[string]formats.Shape) map[int]int {
	together := func(a, b int) bool {
		return slices.ContainsFunc(slices.Collect(maps.Values(inputs)), func(s formats.Shape) bool { return slices.Contains(s, a) && slices.Contains(s, b) })
	}
	for i, x := range m.shapes {
		for _, y := range m.shapes[:i] {
			for back := 1; back <= min(len(x), len(y)); back++ {
				a, b := extent.Symbols(x[len(x)-back]), extent.Symbols(y[len(y)-back])
				if len(a) == 1 && len(b) == 1 && !together(a[0].Extent(), b[0].Extent()) {
					return map[int]int{a[0].Extent(): b[0].Extent()}
				}
			}
		}
	}
	const largestStep = 512
	narrower, steps := map[int]int{}, extent.Divisors(m.Extents...)
	for _, s := range extent.Symbols(m.Extents...) {
		if step := steps[s.Name]; step > s.Step && step <= largestStep {
			narrower[s.Extent()] = extent.Symbol{Name: s.Name, Step: step}.Extent()
		}
	}
	return narrower
}
