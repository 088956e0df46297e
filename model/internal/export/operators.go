package export

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/axes"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/model/internal/onnx"
	"github.com/layoutopt/layoutopt/model/internal/onnxpb"
	"github.com/layoutopt/layoutopt/opr"
)

// A call is one node being written in standard operators. Its tensors are row-major, and its types have their shapes.
type call struct {
	*scope
	in          []*tensor
	types, outs []graph.Type
	// order says where the logical axes of an image lie, for an operator that cannot itself be permuted.
	order axes.Order
}

// shape returns that of the first result.
func (c *call) shape() []int { return c.outs[0].Shape }

// write returns the results of op.
func (c *call) write(op graph.Op) []*tensor {
	switch op := op.(type) {
	case opr.Split:
		return c.split(op)
	case opr.If, opr.While:
		return c.controlOnLogical(op.(graph.Control))
	case opr.Opaque:
		return c.opaque(op)
	case onnx.Tail:
		return c.tail(op)
	default:
		return list(c.writeOne(op))
	}
}

func (c *call) writeOne(op graph.Op) *tensor {
	switch op := op.(type) {
	case opr.ConvBias, opr.Convolution, opr.Depthwise:
		return c.convolution(op.(opr.Convolver).Common())
	case opr.ConvolutionBackwardData:
		return c.transposedConvolution(op)
	case opr.Pooling:
		return c.pooling(op)
	case opr.Elemwise:
		return c.elemwise(op.Steps)
	case opr.ElemwiseMultiType:
		return c.elemwise(op.Steps)
	case opr.Normalize:
		return c.normalize(op)
	case opr.Resize:
		return c.resize(op)
	case opr.Interpolate:
		return c.interpolate(op)
	case opr.WarpPerspective:
		return c.warp(op)
	case opr.GridSample:
		return c.store(c.gridSample(c.real(0), c.real(1), op.Mode, op.Border, op.AlignCorners))
	case opr.Reduce:
		return c.reduce(op)
	case opr.Recurrent:
		return c.recurrent(op)
	case opr.TypeCvt:
		return c.store(c.real(0))
	case opr.Cast:
		return c.saturate(c.in[0], op.DType)
	case opr.Narrow:
		return c.cast(c.cast(c.in[0], onnxpb.TypeOf(op.To)), elementTypeOf(op.DType))
	case opr.Reinterpret, opr.Relayout:
		return c.in[0]
	case opr.Reshape:
		return c.reshape(c.in[0], c.shape()...)
	case opr.Transpose:
		return c.transpose(c.in[0], op.Perm)
	case opr.Softmax:
		return c.store(c.softmax(op, c.real(0)))
	case opr.Attention:
		return c.attention(op)
	case opr.MatMul:
		return c.store(c.shaped("MatMul", c.shape(), list(c.signed(c.numeric(0)), c.signed(c.numeric(1)))))
	case opr.Function:
		return c.activation(c.in[0], op.Step())
	case opr.Trig:
		return c.trig(capitalized(op.Mode), c.in[0])
	case opr.Arithmetic:
		return c.arithmetic(op)
	case opr.Compare:
		return c.compare(op)
	case opr.Where:
		return c.where(c.in[0], c.in[1], c.in[2])
	case opr.CumSum:
		sums := c.shaped("CumSum", c.shape(), list(c.signed(c.in[0]), c.number(int64Type, float64(op.Axis))), flagAttr("exclusive", op.Exclusive), flagAttr("reverse", op.Reverse))
		return c.cast(sums, c.in[0].dtype)
	case graph.Table:
		return c.table(op)
	case opr.Mover:
		return c.move(op)
	default:
		return c.index(op)
	}
}

// index writes the operators that take or give indices.
func (c *call) index(op graph.Op) *tensor {
	picked := func(kind string, attributes ...attribute) *tensor {
		return c.shaped(kind, c.shape(), slices.Concat(c.in[:1], list(c.cast(c.in[1], int64Type)), c.in[2:]), attributes...)
	}
	reduction := func(mode opr.Operation, others ...attribute) []attribute {
		if mode == "" {
			return others
		}
		c.needs(16, "a scatter with a reduction")
		return append(others, stringAttr("reduction", string(mode)))
	}
	switch op := op.(type) {
	case opr.Lookup:
		return picked("Gather", intAttr("axis", op.Axis))
	case opr.GatherElements:
		return picked("GatherElements", intAttr("axis", op.Axis))
	case opr.GatherND:
		if op.BatchAxes == 0 {
			return picked("GatherND")
		}
		c.needs(12, "a GatherND with batch axes")
		return picked("GatherND", intAttr("batch_dims", op.BatchAxes))
	case opr.ScatterElements:
		return picked("ScatterElements", reduction(op.Reduction, intAttr("axis", op.Axis))...)
	case opr.ScatterND:
		return picked("ScatterND", reduction(op.Reduction)...)
	case opr.TopK:
		c.shaped("TopK", c.shape(), list(c.ordered(c.in[0]), c.ints(op.K)), intAttr("axis", op.Axis), flagAttr("largest", !op.Smallest))
		n := c.nodes[len(c.nodes)-1]
		n.out = append(n.out, &tensor{dtype: int64Type, shape: c.shape(), stem: c.stem})
		return n.out[1]
	case opr.NonZero:
		return c.emit("NonZero", int64Type, c.shape(), list(c.cast(c.in[0], boolType)))
	case opr.NonMaxSuppression:
		limit := func(v float32) *tensor { return c.literal(graph.TensorOf([]float32{v}, 1)) }
		in := list(c.in[0], c.in[1], c.ints(op.MaxPerClass), limit(op.MaxOverlap))
		if !op.AnyScore {
			in = append(in, limit(op.MinScore))
		}
		return c.emit("NonMaxSuppression", int64Type, c.shape(), in, flagAttr("center_point_box", op.Centered))
	case opr.RoiAlign:
		return c.roiAlign(op)
	}
	bail.Errorf("ONNX has no form for this operator")
	return nil
}

func (c *call) normalize(op opr.Normalize) *tensor {
	x, rank := c.real(0), len(c.shape())
	over := slices.Sorted(slices.Values(op.Axes))
	if len(over) > 0 && over[0] == rank-len(over) && c.opset >= 17 && !c.types[0].Shape[over[0]:].IsOpen() {
		ones := graph.NewTensor(graph.Float32(x.shape[over[0]:]...))
		ones.SetFloat64s(slices.Repeat([]float64{1}, ones.Shape.Size()))
		return c.store(c.chain(c.shaped("LayerNormalization", x.shape, list(x, c.literal(ones)), intAttr("axis", over[0]), floatAttr("epsilon", op.Epsilon)), op.Post))
	}
	x = c.binary("Sub", x, c.collapse("ReduceMean", x, over))
	variance := c.collapse("ReduceMean", c.binary("Mul", x, x), over)
	return c.store(c.chain(c.binary("Div", x, c.unary("Sqrt", c.with("Add", variance, float64(op.Epsilon)))), op.Post))
}

func (c *call) reduce(op opr.Reduce) *tensor {
	x := c.numeric(0)
	if op.Mode == opr.ArgMax || op.Mode == opr.ArgMin {
		kind := map[opr.Reduction]string{opr.ArgMax: "ArgMax", opr.ArgMin: "ArgMin"}[op.Mode]
		attributes := []attribute{intAttr("axis", op.Axes[0])}
		if op.Last {
			c.needs(12, "the last index of a tie")
			attributes = append(attributes, intAttr("select_last_index", 1))
		}
		return c.emit(kind, int64Type, c.shape(), list(c.ordered(x)), attributes...)
	}
	kind, out := "Reduce"+capitalized(op.Mode), c.outs[0]
	switch {
	case x.dtype != uint64Type:
	case op.Mode == opr.ReduceMax || op.Mode == opr.ReduceMin:
		return c.cast(c.ordered(c.cast(c.collapse(kind, c.ordered(x), op.Axes), uint64Type)), uint64Type)
	case op.Mode == opr.ReduceMean:
		sum, count := c.cast(c.collapse("ReduceSum", c.signed(x), op.Axes), uint64Type), axes.Order(op.Axes).Pick(x.shape)
		wantFixed(count...)
		return c.with("Div", sum, float64(max(formats.Shape(count).Size(), 1)))
	}
	y := c.collapse(kind, c.signed(x), op.Axes)
	if !out.IsQuantized() && out.DType.Size() == 1 {
		return c.saturate(y, out.DType)
	}
	return c.store(y)
}

// collapse applies a reduction, and keeps its axes.
func (s *scope) collapse(kind string, x *tensor, over []int) *tensor {
	if len(over) == 0 {
		return x
	}
	shape := slices.Clone(x.shape)
	for _, axis := range over {
		shape[axis] = 1
	}
	if s.opset < 13 || s.opset < 18 && kind != "ReduceSum" {
		return s.shaped(kind, shape, list(x), intsAttr("axes", over...))
	}
	return s.shaped(kind, shape, list(x, s.ints(over...)))
}

func (c *call) arithmetic(op opr.Arithmetic) *tensor {
	x, y := c.widen(c.in[0]), c.widen(c.in[1])
	switch {
	case op.Mode == opr.OpPow:
		x, y = c.signed(x), c.signed(y)
	case c.types[0].DType == formats.Uint32: // ONNX Runtime's Min and Max of int64 are wrong from 2^31 to 2^32
		x, y = c.in[0], c.in[1]
	}
	if op.Mode == opr.OpMod && !c.types[0].DType.IsFloat() || op.Mode == opr.OpFmod {
		return c.cast(c.binary("Mod", x, y, flagAttr("fmod", op.Mode == opr.OpFmod)), c.in[0].dtype)
	}
	if op.Mode == opr.OpMod {
		return c.cast(c.binary("Sub", x, c.binary("Mul", c.unary("Floor", c.binary("Div", x, y)), y)), c.in[0].dtype)
	}
	return c.cast(c.binary(capitalized(op.Mode), x, y), c.in[0].dtype)
}

func (c *call) compare(op opr.Compare) *tensor {
	x, y := c.numeric(0), c.numeric(1)
	if x.dtype != y.dtype {
		x, y = c.cast(x, float64Type), c.cast(y, float64Type)
	}
	return c.emit(capitalized(op.Mode), boolType, c.shape(), list(x, y))
}

// channelAxis returns where an image's channels lie.
func (c *call) channelAxis() int { return slices.Index(c.order, formats.C) }
