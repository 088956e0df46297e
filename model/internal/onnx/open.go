package onnx

import (
	"errors"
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

// blame returns the fault of a node as a mismatch, if it may be one.
func (b *builder) blame(n *node, err error) error {
	extents, shapes := b.quotients, []formats.Shape{}
	for _, name := range n.inputs {
		v := b.values[name]
		if v != nil {
			extents, shapes = slices.Concat(extents, b.ofShapes[v]), append(shapes, v.Shape)
		}
	}
	return ports.AsMismatch(err, shapes, extents...)
}
