package onnx

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/extent"
	"github.com/layoutopt/layoutopt/model/internal/ports"
)

// takesOpen holds the operators whose translators do all their arithmetic on extents through package extent.
// Any other needs the shapes that it reads to be fixed.
var takesOpen = strings.Fields(`
	Abs Ceil Erf Exp Floor HardSwish Log Mish Neg Relu Round Sigmoid Softplus Sqrt Tanh Celu Clip Elu Gelu HardSigmoid
	LeakyRelu PRelu Reciprocal Selu Softsign Swish Add Sub Mul Div Min Max Sum Mean Mod Pow Sin Cos Tan Atan Cast CastLike
	Equal Less Greater LessOrEqual GreaterOrEqual And Or Xor Not IsNaN Sign ThresholdedRelu Where IsInf OneHot Trilu
	ConstantOfShape Range Shape Size Dropout Identity Flatten Reshape Squeeze Unsqueeze Transpose DepthToSpace SpaceToDepth
	Concat Expand Gather Pad Slice Split Tile Conv ConvTranspose Gemm MatMul AveragePool MaxPool GlobalAveragePool GlobalMaxPool
	Resize Upsample ReduceMax ReduceMin ReduceMean ReduceProd ReduceSum ReduceL1 ReduceL2 ReduceSumSquare ReduceLogSum
	ReduceLogSumExp ArgMax ArgMin Softmax LogSoftmax Hardmax BatchNormalization GroupNormalization InstanceNormalization
	LayerNormalization LpNormalization RMSNormalization LRN GatherElements GatherND Scatter ScatterElements ScatterND TopK
	NonZero NonMaxSuppression RoiAlign GridSample Attention Einsum RNN GRU LSTM CumSum If RotaryEmbedding STFT
	Asin Acos Sinh Cosh Asinh Acosh Atanh Shrink EyeLike LpPool GlobalLpPool MeanVarianceNormalization
	SequenceConstruct SequenceInsert SplitToSequence
	DynamicQuantizeLinear ConvInteger MatMulInteger QuantizeLinear DequantizeLinear QLinearConv QLinearMatMul
	QGemm QLinearAdd QLinearMul QLinearSigmoid QLinearLeakyRelu QLinearAveragePool QLinearGlobalAveragePool QLinearSoftmax
	QLinearConcat MatMulNBits DynamicQuantizeLSTM FusedConv FusedGemm FusedMatMul TransposeMatMul BiasGelu FastGelu QuickGelu
	SkipLayerNormalization SkipSimplifiedLayerNormalization SimplifiedLayerNormalization EmbedLayerNormalization MultiHeadAttention`)

// wantFixed abandons the import if any of the extents is open.
func wantFixed(extents ...int) {
	if extent.AnyOpen(extents...) {
		bail.If(&extent.FixedError{Extents: extents, Err: errors.New("it cannot take an open extent")})
	}
}

// assume makes it a condition of the graph that a is at least b.
func (b *builder) assume(a, atLeast int) {
	difference := extent.Sub(a, atLeast)
	if !extent.AtLeast(difference, 0) && !slices.Contains(b.graph.Conditions, difference) {
		b.graph.Conditions = append(b.graph.Conditions, difference)
	}
}

// isLess reports whether x < y. If that depends on the inputs' sizes, it assumes an answer: that for
// large sizes, unless the caller has found it false.
func (b *builder) isLess(x, y int) bool {
	if !extent.AnyOpen(x, y) {
		return x < y
	}
	less, notLess := extent.Sub(y, extent.Add(x, 1)), extent.Sub(x, y)
	if slices.Contains(b.refuted, notLess) || extent.Eventually(x) < extent.Eventually(y) && !slices.Contains(b.refuted, less) {
		b.assume(less, 0)
		return true
	}
	b.assume(notLess, 0)
	return false
}

// isEqual is isLess for equality.
func (b *builder) isEqual(x, y int) bool { return !b.isLess(x, y) && !b.isLess(y, x) }

// A mismatch is a fault in a node that reads open extents. It may come only of their being open.
type mismatch struct {
	extent.FixedError
	// shapes holds those of the node's inputs.
	shapes []formats.Shape
}

// blame returns the fault of a node as a mismatch, if it may be one.
func (b *builder) blame(n *node, err error) error {
	if _, known := errors.AsType[*extent.FixedError](err); known {
		return err
	}
	m := &mismatch{FixedError: extent.FixedError{Extents: b.quotients, Err: err}}
	for _, name := range n.inputs {
		if v := b.values[name]; v != nil {
			m.Extents, m.shapes = slices.Concat(m.Extents, v.Shape, b.ofShapes[v]), append(m.shapes, v.Shape)
		}
	}
	if !extent.AnyOpen(m.Extents...) {
		return err
	}
	return m
}

// buildOpen is build for inputs whose extents may be open. Where the model needs more of them than that,
// such as two to be equal, or one to be a multiple of 32, the graph's inputs say so.
func (m *Model) buildOpen(r ports.Request) (b *builder) {
	const mostTries = 12
	budget, needs := *r.Budget, map[string]string{}
	for try := 0; ; try++ {
		err := bail.Try(func() { b = m.build(r) })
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
