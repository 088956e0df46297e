package lower

import (
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
	"github.com/layoutopt/layoutopt/opr"
)

// rule is all that lowering knows of an operator. The zero rule leaves it to the reference evaluator.
type rule struct {
	task func(op graph.Op, in []Operand, out Operand) (task.Task, bool)
	// tasks takes the place of task where more than four axes may need several.
	tasks func(op graph.Op, in []Operand, out Operand) ([]task.Task, bool)
	// anyVolume says that tensors of five axes need not be row-major.
	anyVolume bool
	// alias, if not nil, is as Alias, given the output as it would lie whole in the input's place.
	alias func(op graph.Op, in, out Operand) (Operand, bool)
	// readsRows and writesStrips say that the first input, and the output, can pass a few rows at a time.
	readsRows, writesRows bool
	// perImage says that each image of the output comes from that image of each input, and that
	// the task keeps the batch as its first axis.
	perImage bool
	strided  stridedOperands
	storage  Storage
}

// stridedOperands says which of an operator's tensors may be non-contiguous.
type stridedOperands uint8

const (
	none stridedOperands = iota
	all
	unlessSameBytes
	firstInputAndOutput
)

func ruleOf(op graph.Op) rule {
	switch op := op.(type) {
	case opr.ConvBias, opr.Convolution, opr.Depthwise, opr.ConvolutionBackwardData:
		return rule{tasks: conv, anyVolume: true, readsRows: true, writesRows: true, perImage: true, strided: all, storage: EachOwn}
	case opr.Pooling:
		return rule{tasks: pool, anyVolume: true, readsRows: !op.Global, writesRows: !op.Global, perImage: true, strided: all, storage: EachOwn}
	case opr.Elemwise:
		return rule{tasks: elemwise, anyVolume: true, writesRows: true, perImage: true, strided: all, storage: EachOwn}
	case opr.ElemwiseMultiType:
		return rule{tasks: multiType, anyVolume: true, writesRows: true, perImage: true, strided: all}
	case opr.TypeCvt:
		return rule{task: convert, anyVolume: true, writesRows: true, perImage: true, strided: all}
	case opr.Cast:
		return rule{tasks: cast, strided: all}
	case opr.Narrow:
		return narrow(op)
	case opr.Compare:
		return typed(task.Compare{Relation: string(op.Mode)})
	case opr.Where:
		return typed(task.Select{})
	case opr.Arithmetic:
		return typed(task.Arithmetic{Func: string(op.Mode)})
	case opr.Function:
		return typed(task.Arithmetic{Func: string(op.Mode), Unary: op.Scalar()})
	case opr.Trig:
		return typed(task.Trig{Func: string(op.Mode), Scalar: op.Mode.Scalar()})
	case opr.Lookup:
		return rule{task: lookup}
	case opr.GatherElements:
		return rule{task: gatherElements}
	case opr.GatherND:
		return rule{task: gatherND}
	case opr.ScatterElements:
		return rule{task: scatterElements}
	case opr.ScatterND:
		return rule{task: scatterND}
	case opr.TopK:
		return rule{task: topK}
	case opr.Interpolate:
		return rule{task: interpolate}
	case opr.Recurrent:
		return rule{task: recurrent}
	case opr.GridSample:
		return rule{task: gridSample, strided: firstInputAndOutput}
	case opr.RoiAlign:
		return rule{task: roiAlign, strided: firstInputAndOutput}
	case opr.Relayout:
		return rule{task: relayoutOrConvert, anyVolume: true, alias: sameOrder, perImage: true, strided: unlessSameBytes}
	case opr.Reinterpret:
		return rule{task: copyAll, anyVolume: true, alias: sameSpan}
	case opr.Reshape:
		return rule{task: reshape, anyVolume: true, alias: sameSpan, storage: AllAlike}
	case opr.Transpose:
		return rule{task: transpose, anyVolume: true, alias: permutedOrder, strided: unlessSameBytes, storage: AllAlike}
	case opr.Concat:
		return rule{task: gather, anyVolume: true, perImage: true, strided: all, storage: AllAlike}
	case opr.Shuffle:
		return rule{task: gather, anyVolume: true, writesRows: true, perImage: true, strided: all, storage: AllAlike}
	case opr.Slice:
		return rule{task: slice, anyVolume: true, alias: sliced, perImage: len(op.Step) > 0 && op.Step[formats.N] == 1, strided: all, storage: AllAlike}
	case opr.Pad:
		return rule{task: gather, anyVolume: true, writesRows: true, perImage: len(op.Before) > 0 && op.Before[formats.N] == 0, strided: all}
	case opr.Broadcast:
		return rule{task: broadcast, strided: all}
	case opr.Mover:
		return rule{task: gather, anyVolume: true, strided: all}
	case opr.Resize: // a linear one may exchange axes
		return rule{tasks: resize, anyVolume: true, writesRows: op.Mode != opr.Linear, perImage: len(op.Factors) == 0 || op.Factors[formats.N] == 1, strided: all, storage: AllAlike}
	case opr.WarpPerspective:
		return rule{task: warp, strided: firstInputAndOutput}
	case opr.Reduce:
		return rule{tasks: reduce, anyVolume: true, strided: all}
	case opr.Softmax:
		return rule{tasks: softmax, anyVolume: true, strided: all}
	case opr.Normalize:
		return rule{tasks: normalize, anyVolume: true, strided: all, storage: EachOwn}
	case opr.Attention:
		return rule{task: attention, strided: all, storage: EachOwn}
	case opr.MatMul:
		return rule{tasks: matMul, strided: all}
	default:
		return rule{}
	}
}

func gridSample(op graph.Op, in []Operand, out Operand) (task.Task, bool) {
	g, x, points := op.(opr.GridSample), in[0], in[1]
	grid := task.Grid{Taps: g.Taps(), AlignCorners: g.AlignCorners, Zeros: g.Border == opr.BorderConstant, Along: g.Along}
	switch {
	case len(x.Shape) == 5:
		depth := x.Shape[2]
		x.merge(2)
		out.merge(2)
		points.merge(1)
		return viewed(task.GridFilter{Grid: grid, Depth: depth}, out, x, points), true
	case g.Mode == opr.Cubic:
		return viewed(task.GridFilter{Grid: grid}, out, x, points), true
	}
	t := viewed(task.GridSample{Grid: grid}, out, x, points)
	o := &t.Out
	if o.Strides[task.H] == o.Strides[task.W]*o.Shape[task.W] { // all the points make one long row
		o.Shape[task.H], o.Shape[task.W] = 1, o.Shape[task.H]*o.Shape[task.W]
	}
	return t, true
}
