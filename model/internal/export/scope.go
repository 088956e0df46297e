package export

import (
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/axes"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/extent"
	"github.com/layoutopt/layoutopt/model/internal/onnxpb"
	"github.com/layoutopt/layoutopt/model/internal/stored"
)

// A tensor is a value of the file. Names are given last.
type tensor struct {
	name  string
	dtype elementType
	// shape has 0 for what is unknown, if it is dynamic.
	shape   []int
	dynamic bool
	// unranked says that not even the number of axes is known.
	unranked bool
	// data holds the elements of a constant.
	data *graph.Tensor
	// stem is what it is named after if nothing else names it.
	stem string
}

type node struct {
	name, op, domain string
	// An input or an output that is left out is nil.
	in, out    []*tensor
	attributes []attribute
	// encode, if not nil, gives the NodeProtos that stand for it, once tensors have their names.
	encode func(*node) []*onnxpb.NodeProto
}

// A scope gathers the nodes of the graph, or of one function.
type scope struct {
	*exporter
	nodes []*node
	stem  string
	// weights pairs the initializers and the dimensions that a function is called with and its parameters for them.
	isFunction bool
	weights    [][2]*tensor
	// extents holds the open ones that have been computed.
	extents map[int]*tensor
}

// emit adds a standard operator with one result.
func (s *scope) emit(op string, dtype elementType, shape []int, in []*tensor, attributes ...attribute) *tensor {
	out := &tensor{dtype: dtype, shape: shape, stem: s.stem}
	s.nodes = append(s.nodes, &node{op: op, in: in, out: []*tensor{out}, attributes: attributes})
	return out
}

// shaped adds an operator whose result has the type of its first input, and that shape.
func (s *scope) shaped(op string, shape []int, in []*tensor, attributes ...attribute) *tensor {
	return s.emit(op, in[0].dtype, shape, in, attributes...)
}

func (s *scope) unary(op string, x *tensor, attributes ...attribute) *tensor {
	return s.shaped(op, x.shape, list(x), attributes...)
}

func (s *scope) binary(op string, a, b *tensor, attributes ...attribute) *tensor {
	if (op == "Min" || op == "Max") && s.opset < 12 && dtypeOf(a.dtype).IsInteger() {
		test := s.emit(map[string]string{"Min": "Less", "Max": "Greater"}[op], boolType, broadcast(a, b), list(s.ordered(a), s.ordered(b)))
		return s.where(test, a, b)
	}
	return s.shaped(op, broadcast(a, b), list(a, b), attributes...)
}

func (s *scope) where(test, a, b *tensor) *tensor {
	x, y := s.signed(a), s.signed(b)
	return s.cast(s.emit("Where", x.dtype, broadcast(test, a, b), list(test, x, y)), a.dtype)
}

// with applies a binary operator to x and a number.
func (s *scope) with(op string, x *tensor, y float64) *tensor {
	return s.binary(op, x, s.number(x.dtype, y))
}

func list(tensors ...*tensor) []*tensor { return tensors }

func broadcast(tensors ...*tensor) (shape []int) {
	for _, t := range tensors {
		shape = axes.Raise(shape, max(len(shape), len(t.shape)))
		for i, extent := range axes.Raise(t.shape, len(shape)) {
			if shape[i] == 1 {
				shape[i] = extent
			}
		}
	}
	return shape
}

// withExtent returns a shape that differs along one axis.
func withExtent(shape []int, axis, extent int) []int {
	shape = slices.Clone(shape)
	shape[axis] = extent
	return shape
}

// literal returns a constant that the exporter makes up, row-major.
func (s *scope) literal(t *graph.Tensor) *tensor {
	if s.isFunction {
		value := onnxpb.TensorAttribute("value", onnxpb.Tensor("", elementTypeOf(t.DType), t.Shape, stored.LittleEndian(t)))
		return s.emit("Constant", elementTypeOf(t.DType), t.Shape, nil, value)
	}
	const small = 64
	key := ""
	if len(t.Data) <= small {
		key = fmt.Sprint(t.DType, t.Shape, ":", string(t.Data))
	}
	if s.literals[key] == nil || key == "" {
		s.literals[key] = s.initializer(t, s.stem)
	}
	return s.literals[key]
}

func (s *scope) ints(values ...int) *tensor {
	if extent.AnyOpen(values...) {
		return s.openInts(values)
	}
	wide := lists.Map(values, func(v int) int64 { return int64(v) })
	return s.literal(graph.TensorOf(wide, len(wide)))
}

// number returns a scalar.
func (s *scope) number(dtype elementType, v float64) *tensor { return s.numbers(dtype, []float64{v}) }

func (s *scope) numbers(dtype elementType, values []float64, shape ...int) *tensor {
	t := graph.NewTensor(graph.Type{Encoding: graph.Encoding{DType: dtypeOf(dtype)}, Shape: shape})
	t.SetFloat64s(values)
	return s.literal(t)
}

func (s *scope) cast(x *tensor, dtype elementType) *tensor {
	if x.dtype == dtype {
		return x
	}
	return s.emit("Cast", dtype, x.shape, list(x), intAttr("to", int(dtype)))
}

func (s *scope) reshape(x *tensor, shape ...int) *tensor {
	if slices.Equal(x.shape, shape) {
		return x
	}
	if slices.Contains(shape, 0) { // to Reshape, 0 means "as it was"
		wantFixed(shape...)
		return s.numbers(x.dtype, nil, shape...)
	}
	return s.shaped("Reshape", shape, list(x, s.ints(reshapeTarget(shape)...)))
}

// transpose gives a Reshape where no element moves.
func (s *scope) transpose(x *tensor, perm axes.Order) *tensor {
	if !axes.Moves(x.shape, identity(len(perm)), perm) {
		return s.reshape(x, perm.Pick(x.shape)...)
	}
	return s.shaped("Transpose", perm.Pick(x.shape), list(x), intsAttr("perm", perm...))
}

func identity(rank int) axes.Order { return lists.Count(rank) }

// along gives a vector the shape in which it broadcasts along one axis of a tensor of that rank.
func (s *scope) along(vector *tensor, axis, rank int) *tensor {
	return s.reshape(vector, withExtent(axes.Raise(nil, rank-axis), 0, formats.Shape(vector.shape).Size())...)
}

// needs refuses what an opset that was forced on the file cannot say.
func (s *scope) needs(opset int, what string) {
	if s.opset < opset {
		bail.Errorf("%s needs opset %d, but the operators that were kept as they are hold the file to %d", what, opset, s.opset)
	}
}
