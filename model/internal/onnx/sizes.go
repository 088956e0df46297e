package onnx

import (
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/extent"
	"github.com/layoutopt/layoutopt/opr"
)

// What a model computes from open extents, to reshape or to slice by, is followed here element by element.

// mostSizes is the most elements of a tensor that are followed.
const mostSizes = 64

// A size is an extent over a positive number. That is 1 but in floats.
type size struct{ extent, over int }

// isExact reports whether a float holds the size with no rounding, so that more can be computed from it.
func (s size) isExact() bool { return s.over&(s.over-1) == 0 }

func whole(extents []int) []size {
	return lists.Map(extents, func(e int) size { return size{e, 1} })
}

// sizeOfNumber returns a number of few digits as a size.
func sizeOfNumber(x float64) (size, bool) {
	for over := 1; over <= 64; over *= 2 {
		scaled := x * float64(over)
		if scaled == math.Trunc(scaled) && math.Abs(scaled) < 1<<24 {
			return size{int(scaled), over}, true
		}
	}
	return size{}, false
}

// sizesOf returns the elements of v, or nil if they are not known.
func (b *builder) sizesOf(v *value) []size {
	if !b.isConstant(v) || v.Shape.Size() > mostSizes || v.IsQuantized() {
		return b.sizes[v]
	}
	sizes, t := []size{}, b.fold(v)
	for i, x := range t.Float64s() {
		s, ok := sizeOfNumber(x)
		if v.DType.IsInteger() && v.DType != formats.Uint64 { // the bounds of slices can be of any size
			n := raw.Integer(v.DType, t.Data, i)
			s, ok = size{int(n), 1}, int64(int(n)) == n && !extent.IsOpen(int(n))
		}
		if !ok {
			return nil
		}
		sizes = append(sizes, s)
	}
	return sizes
}

// ofExtents returns a tensor of extents, which is a constant unless one is open.
func (b *builder) ofExtents(d formats.DType, shape formats.Shape, extents ...int) *value {
	op := opr.Extents{DType: d, Shape: shape, Values: extents}
	if !extent.AnyOpen(extents...) {
		return b.apply(op.Bound())
	}
	v := b.apply(op)
	b.sizes[v], b.ofShapes[v] = whole(extents), extents
	return v
}

// knowing returns what stands for v once its elements are known.
func (b *builder) knowing(v *value, sizes []size) *value {
	extents := make([]int, len(sizes))
	for i, s := range sizes {
		if !extent.Divides(s.over, s.extent) {
			b.sizes[v] = sizes
			return v
		}
		extents[i] = extent.FloorDiv(s.extent, s.over)
	}
	return b.ofExtents(v.DType, v.Shape, extents...)
}

// extents is ints for numbers that may be open.
func (b *builder) extents(v *value) []int {
	if b.sizes[v] == nil {
		return b.ints(v)
	}
	extents := b.unbounded(v)
	for _, e := range extents {
		if !extent.IsOpen(e) {
			truncated(float64(e))
		}
	}
	return extents
}

// unbounded returns the followed elements of v, however large.
func (b *builder) unbounded(v *value) []int {
	extents := make([]int, len(b.sizes[v]))
	for i, s := range b.sizes[v] {
		if s.over != 1 {
			bail.Errorf("%q is not whole", v.Name)
		}
		extents[i] = s.extent
	}
	return extents
}

// followMove returns the outputs of a node that only moves followed elements, or nil. It moves their positions.
func (b *builder) followMove(n *graph.Node) []*value {
	first := 0
	switch n.Op.(type) {
	case opr.Where:
		first = 1
	case opr.Reshape, opr.Concat, opr.Gather, opr.Slice, opr.Split, opr.Transpose, opr.Broadcast:
	default:
		return nil
	}
	followed := slices.ContainsFunc(n.Inputs, func(v *value) bool { return b.sizes[v] != nil })
	if !followed || graph.OpenExtents(n.Op) != nil || n.Outputs[0].Shape.Size() > mostSizes || first > 0 && !b.isConstant(n.Inputs[0]) {
		return nil
	}
	positions := func(v *value) *graph.Tensor {
		return graph.NewTensor(graph.Type{Encoding: graph.Encoding{DType: formats.Int64}, Shape: v.Shape, Format: formats.NCHW})
	}
	var all []size
	var in, out []*graph.Tensor
	if first > 0 {
		in = append(in, b.fold(n.Inputs[0]))
	}
	for _, v := range n.Inputs[first:] {
		sizes := b.sizesOf(v)
		if sizes == nil {
			return nil
		}
		t := positions(v)
		for i := range sizes {
			graph.Elements[int64](t)[i] = int64(len(all) + i)
		}
		in, all = append(in, t), append(all, sizes...)
	}
	for _, v := range n.Outputs {
		out = append(out, positions(v))
	}
	bail.If(n.Op.(graph.Evaluator).Eval(in, out))
	results := make([]*value, len(out))
	for i, t := range out {
		var moved []size
		for _, position := range graph.Elements[int64](t) {
			moved = append(moved, all[position])
		}
		results[i] = b.knowing(n.Outputs[i], moved)
	}
	return results
}

var reducesBy = map[string]string{"ReduceProd": "Mul", "ReduceSum": "Add", "ReduceMax": "Max", "ReduceMin": "Min"}

// followArithmetic returns what stands for y, the result of a node that may have computed it from followed elements.
func (c *call) followArithmetic(y *value) *value {
	if y == nil || c.ofShapes[y] == nil || c.sizes[y] != nil || y.Shape.Size() > mostSizes || y.Shape.Size() == 0 || y.DType.Size() < 4 && y.DType != formats.Bool {
		return y
	}
	op := reducesBy[c.op]
	if op != "" && y.Shape.Size() == 1 {
		return c.followFold(op, y, func(int) []size { return c.sizes[c.input(0)] })
	}
	if c.op == "Clip" && c.model.opset >= 11 {
		x := c.input(0)
		for i, op := range []string{"Max", "Min"} {
			if c.has(i + 1) {
				inner := c.on(nil, x, c.input(i+1))
				inner.op = op
				x = inner.followArithmetic(translators[op](inner))
			}
		}
		if c.sizesOf(x) != nil {
			return x
		}
		return y
	}
	operands := make([][]size, len(c.inputs))
	for i, name := range c.inputs {
		if name == "" || c.input(i).Shape.Size() != 1 && c.input(i).Shape.Size() != y.Shape.Size() {
			return y
		}
		operands[i] = c.sizesOf(c.input(i))
		if operands[i] == nil {
			return y
		}
	}
	return c.followFold(c.op, y, func(i int) (elements []size) {
		for _, sizes := range operands {
			elements = append(elements, sizes[i%len(sizes)])
		}
		return elements
	})
}

// followFold applies an operator to the operands of each element of y.
func (c *call) followFold(op string, y *value, operands func(int) []size) *value {
	results := make([]size, y.Shape.Size())
	for i := range results {
		x := operands(i)
		if len(x) == 0 || slices.ContainsFunc(x, func(s size) bool { return !extent.IsOpen(s.extent) && math.Abs(float64(s.extent)) > 1<<24 }) {
			return y
		}
		result, ok := x[0], true
		if len(x) == 1 && reducesBy[c.op] == "" {
			result, ok = c.unarySize(op, x[0], y.DType)
		}
		for _, next := range x[1:] {
			ok = ok && result.isExact() && next.isExact()
			if ok {
				result, ok = c.binarySize(op, result, next, y.DType)
			}
		}
		if !ok {
			return y
		}
		results[i] = result
	}
	for _, s := range results {
		if y.DType == formats.Float32 {
			c.assume(1<<24, s.extent)
		}
	}
	return c.knowing(y, results)
}

func (c *call) unarySize(op string, x size, d formats.DType) (size, bool) {
	switch {
	case op == "Neg":
		return size{extent.Mul(x.extent, -1), x.over}, true
	case op == "Abs":
		return size{extent.Max(x.extent, extent.Mul(x.extent, -1)), x.over}, true
	case op == "Cast" && d == formats.Bool:
		return c.binarySize("Less", size{0, 1}, size{extent.Max(x.extent, extent.Mul(x.extent, -1)), 1}, d)
	case op == "Floor":
		return size{extent.FloorDiv(x.extent, x.over), 1}, true
	case op == "Ceil":
		return size{extent.CeilDiv(x.extent, x.over), 1}, true
	case op != "Cast" || d.IsUnsigned():
		return x, false
	case d.IsInteger():
		return size{c.quotient(x.extent, x.over), 1}, true
	}
	return x, x.isExact()
}

// quotient returns x/y rounded toward zero. y must be positive.
func (b *builder) quotient(x, y int) int {
	if !extent.Divides(y, x) && b.isLess(x, 0) {
		return extent.CeilDiv(x, y)
	}
	return extent.FloorDiv(x, y)
}

func (c *call) binarySize(op string, x, y size, d formats.DType) (size, bool) {
	over := max(x.over, y.over)
	a, b := extent.Mul(x.extent, over/x.over), extent.Mul(y.extent, over/y.over)
	truth := func(holds func() bool) (size, bool) {
		if holds() {
			return size{1, 1}, true
		}
		return size{0, 1}, true
	}
	switch op {
	case "Add":
		return size{extent.Add(a, b), over}, true
	case "Sub":
		return size{extent.Sub(a, b), over}, true
	case "Mul":
		return size{extent.Mul(x.extent, y.extent), x.over * y.over}, x.over*y.over < 1<<12
	case "Min":
		return size{extent.Min(a, b), over}, true
	case "Max":
		return size{extent.Max(a, b), over}, true
	case "Equal":
		return truth(func() bool { return c.isEqual(a, b) })
	case "Less":
		return truth(func() bool { return c.isLess(a, b) })
	case "Greater":
		return truth(func() bool { return c.isLess(b, a) })
	case "LessOrEqual":
		return truth(func() bool { return !c.isLess(b, a) })
	case "GreaterOrEqual":
		return truth(func() bool { return !c.isLess(a, b) })
	}
	switch {
	case op != "Div" && op != "Mod" || !c.isLess(0, b):
		return x, false
	case op == "Mod" && c.flag("fmod"):
		return size{extent.Sub(a, extent.Mul(c.quotient(a, b), b)), over}, true
	case op == "Mod":
		return size{extent.Sub(a, extent.Mul(extent.FloorDiv(a, b), b)), over}, true
	case d.IsInteger() || extent.Divides(b, a):
		return size{c.quotient(a, b), 1}, true
	}
	return size{a, b}, !extent.IsOpen(b)
}

// openRange is Range where a bound is open.
func (c *call) openRange() *value {
	var bounds [3]int
	for i := range bounds {
		sizes := c.sizesOf(c.input(i))
		if len(sizes) != 1 || sizes[0].over != 1 {
			c.fold(c.input(i))
			bail.Errorf("%q is not one whole number", c.input(i).Name)
		}
		bounds[i] = sizes[0].extent
	}
	start, length, delta := bounds[0], extent.Sub(bounds[1], bounds[0]), bounds[2]
	wantFixed(delta)
	if delta == 0 {
		bail.Errorf("delta is 0")
	}
	y := c.withNumber(opr.Mul, c.counting(c.steps(length, delta), 0, 1), float64(delta))
	if start != 0 {
		y = c.binary(opr.Add, y, c.ofExtents(formats.Int64, nil, start))
	}
	return c.cast(y, c.input(0).DType)
}
