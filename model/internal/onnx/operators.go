package onnx

import (
	"maps"
	"slices"

	"github.com/layoutopt/layoutopt/opr"
)

// Operators returns the supported operators in order, each with its domain unless that is the standard one.
func Operators() []string { return slices.Sorted(maps.Keys(translators)) }

// translators lists every supported operator.
var translators = map[string]translator{
	// activation.go
	"Abs": unary(opr.Abs), "Ceil": unary(opr.Ceil), "Erf": unary(opr.Erf), "Exp": unary(opr.Exp),
	"Floor": unary(opr.Floor), "HardSwish": unary(opr.HardSwish), "Log": unary(opr.Log), "Mish": unary(opr.Mish),
	"Neg": unary(opr.Neg), "Relu": unary(opr.ReLU), "Round": unary(opr.Round), "Sigmoid": unary(opr.Sigmoid),
	"Softplus": unary(opr.Softplus), "Sqrt": unary(opr.Sqrt), "Tanh": unary(opr.Tanh),
	"Celu": celu, "Clip": clip, "Elu": elu, "Gelu": gelu, "HardSigmoid": hardSigmoid, "LeakyRelu": leakyRelu,
	"PRelu": prelu, "Reciprocal": reciprocal, "Selu": selu, "Softsign": softsign, "Swish": swish,

	// arithmetic.go
	"Add": variadic(opr.Add), "Sub": variadic(opr.Sub), "Mul": variadic(opr.Mul), "Div": variadic(opr.Div),
	"Min": variadic(opr.Min), "Max": variadic(opr.Max), "Sum": variadic(opr.Add),
	"Mean": mean, "Mod": mod, "Pow": pow, "Cast": cast, "CastLike": castLike,

	// logic.go
	"Equal": compare(opr.Equal), "Less": compare(opr.Less), "Greater": compare(opr.Greater),
	"LessOrEqual": compare(opr.Less, opr.Equal), "GreaterOrEqual": compare(opr.Greater, opr.Equal),
	"And": and, "Or": or, "Xor": xor, "Not": not, "IsNaN": isNaN, "Sign": sign, "ThresholdedRelu": thresholdedRelu, "Where": where,

	// constant.go
	"Constant": constant, "ConstantOfShape": constantOfShape, "Range": rangeOf, "Shape": shapeOf, "Size": sizeOf,

	// reshape.go
	"Dropout": dropout, "Identity": identity, "Flatten": flatten, "Reshape": reshape, "Squeeze": squeeze,
	"Unsqueeze": unsqueeze, "Transpose": transpose, "DepthToSpace": depthToSpace, "SpaceToDepth": spaceToDepth,

	// move.go
	"Concat": concat, "Expand": expand, "Gather": gather, "Pad": pad, "Slice": slice, "Split": split, "Tile": tile,

	// conv.go, matmul.go, pool.go, resize.go
	"Conv": conv, "ConvTranspose": convTranspose, "Gemm": gemm, "MatMul": matMul,
	"AveragePool": pool(opr.AveragePool), "MaxPool": pool(opr.MaxPool),
	"GlobalAveragePool": globalPool(opr.AveragePool), "GlobalMaxPool": globalPool(opr.MaxPool),
	"Resize": resize, "Upsample": resize,

	// reduce.go
	"ReduceMax": reduce(opr.ReduceMax), "ReduceMin": reduce(opr.ReduceMin), "ReduceMean": reduce(opr.ReduceMean),
	"ReduceProd": reduce(opr.ReduceProd), "ReduceSum": reduce(opr.ReduceSum),
	"ReduceL1": reduceL1, "ReduceL2": reduceL2, "ReduceSumSquare": reduceSumSquare,
	"ReduceLogSum": reduceLogSum, "ReduceLogSumExp": reduceLogSumExp,
	"ArgMax": argExtreme(opr.ArgMax), "ArgMin": argExtreme(opr.ArgMin), "Softmax": softmax(false), "LogSoftmax": softmax(true),

	// normalize.go
	"BatchNormalization": batchNorm, "GroupNormalization": groupNorm, "InstanceNormalization": instanceNorm,
	"LayerNormalization": layerNorm, "LpNormalization": lpNorm, "RMSNormalization": rmsNorm, "LRN": localResponseNorm,

	// quantize.go, qlinear.go
	"QuantizeLinear": quantizeLinear, "DequantizeLinear": dequantizeLinear, "QLinearConv": qLinearConv, "QLinearMatMul": qLinearMatMul,

	// What ONNX Runtime's quantizer and optimizer write.
	"com.microsoft.QuantizeLinear":           quantizeLinear,
	"com.microsoft.DequantizeLinear":         dequantizeLinear,
	"com.microsoft.Gelu":                     gelu,
	"com.microsoft.QGemm":                    qGemm,
	"com.microsoft.QLinearAdd":               qLinear(variadic(opr.Add), 2),
	"com.microsoft.QLinearMul":               qLinear(variadic(opr.Mul), 2),
	"com.microsoft.QLinearSigmoid":           qLinear(unary(opr.Sigmoid), 1),
	"com.microsoft.QLinearLeakyRelu":         qLinear(leakyRelu, 1),
	"com.microsoft.QLinearAveragePool":       qLinear(pool(opr.AveragePool), 1),
	"com.microsoft.QLinearGlobalAveragePool": qLinear(globalPool(opr.AveragePool), 1),
	"com.microsoft.QLinearConcat":            qLinearConcat,
}
