package export

// An open extent is computed in the file, from the Shape of an input.

import (
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/extent"
	"github.com/layoutopt/layoutopt/opr"
)

// wantFixed refuses what is written as a table or as an attribute, and so cannot be open.
func wantFixed(extents ...int) {
	if extent.AnyOpen(extents...) {
		bail.Errorf("ONNX has no form for it while the dimension %s is open: fix that, or save the plan as YAML", extent.Symbols(extents...)[0].Name)
	}
}

// openInts is ints for values of which some are open.
func (s *scope) openInts(values []int) *tensor {
	var parts []*tensor
	for len(values) > 0 {
		fixed := slices.IndexFunc(values, extent.IsOpen)
		switch {
		case fixed == 0:
			parts, values = append(parts, s.extent(values[0])), values[1:]
		case fixed < 0:
			parts, values = append(parts, s.ints(values...)), nil
		default:
			parts, values = append(parts, s.ints(values[:fixed]...)), values[fixed:]
		}
	}
	return s.concat(0, parts...)
}

// extent returns a vector of one int64.
func (s *scope) extent(e int) *tensor {
	if !extent.IsOpen(e) {
		return s.ints(e)
	}
	if s.extents == nil {
		s.extents = map[int]*tensor{}
	}
	if s.extents[e] == nil {
		s.extents[e] = s.compute(e)
	}
	return s.extents[e]
}

func (s *scope) compute(e int) *tensor {
	symbol := extent.Symbols(e)[0]
	if e == symbol.Extent() {
		return s.dimension(symbol)
	}
	operation, a, b := extent.Split(e)
	x, y := s.extent(a), s.extent(b)
	if operation == extent.Division && !extent.AtLeast(a, 0) { // Div rounds towards zero
		x = s.binary("Sub", x, s.binary("Mod", x, y))
	}
	return s.binary([...]string{extent.Sum: "Add", extent.Product: "Mul", extent.Division: "Div", extent.Minimum: "Min"}[operation], x, y)
}

// dimension reads a symbol from an input of the file. A function is given it.
func (s *scope) dimension(symbol extent.Symbol) *tensor {
	if s.isFunction {
		parameter := &tensor{dtype: int64Type, shape: []int{1}}
		s.weights = append(s.weights, [2]*tensor{s.main.extent(symbol.Extent()), parameter})
		return parameter
	}
	for _, input := range s.inputs {
		axis := slices.Index(input.shape, symbol.Extent())
		if axis >= 0 {
			return s.shaped("Gather", []int{1}, list(s.emit("Shape", int64Type, []int{len(input.shape)}, list(input)), s.ints(axis)))
		}
	}
	bail.Errorf("no input shows %s, since its format has that axis in blocks", symbol.Name)
	return nil
}

// count returns the int64s from 0 up to an extent.
func (s *scope) count(e int) *tensor {
	limit := s.shaped("Reshape", []int{}, list(s.extent(e), s.ints()))
	return s.shaped("Range", []int{e}, list(s.number(int64Type, 0), limit, s.number(int64Type, 1)))
}

func (c *call) table(op graph.Table) *tensor {
	if extents, ok := op.(opr.Extents); ok {
		return c.cast(c.reshape(c.ints(extents.Values...), extents.Shape...), elementTypeOf(extents.DType))
	}
	if _, ok := op.(opr.Iota); !ok {
		bail.Errorf("ONNX has no form for this operator")
	}
	return c.count(c.shape()[0])
}

// reshapeTarget returns what to tell Reshape. It can work out one extent itself, which keeps the rest a constant.
func reshapeTarget(shape []int) []int {
	at := slices.IndexFunc(shape, extent.IsOpen)
	if at < 0 || extent.AnyOpen(shape[at+1:]...) {
		return shape
	}
	return withExtent(shape, at, -1)
}
