package onnx

import (
	"maps"
	"slices"
	"strings"

	"github.com/layoutopt/layoutopt/opr"
)

// Operators returns the supported operators in order, each with its domain unless that is the standard one.
func Operators() []string {
	return slices.Sorted(maps.Keys(translators))
}

// translators lists every supported operator. control.go adds those that have bodies.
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
	"Mean": mean, "Mod": mod, "Pow": pow,
	"Sin": trig(opr.Sin), "Cos": trig(opr.Cos), "Tan": trig(opr.Tan), "Asin": trig(opr.Asin), "Acos": trig(opr.Acos), "Atan": trig(opr.Atan),
	"Sinh": trig(opr.Sinh), "Cosh": trig(opr.Cosh), "Asinh": trig(opr.Asinh), "Acosh": trig(opr.Acosh), "Atanh": trig(opr.Atanh),

	// types.go
	"Cast": cast, "CastLike": cast,

	// logic.go
	"Equal": compare(opr.Equal), "Less": compare(opr.Less), "Greater": compare(opr.Greater),
	"LessOrEqual": compare(opr.Less, opr.Equal), "GreaterOrEqual": compare(opr.Greater, opr.Equal),
	"And": and, "Or": or, "Xor": xor, "Not": not, "IsNaN": isNaN, "Sign": sign, "ThresholdedRelu": thresholdedRelu, "Where": where,
	"IsInf": isInf, "OneHot": oneHot, "Trilu": trilu, "Shrink": shrink, "EyeLike": eyeLike,

	// constant.go
	"Constant": constant, "ConstantOfShape": constantOfShape, "Range": rangeOf, "Shape": shapeOf, "Size": sizeOf,

	// reshape.go
	"Dropout": dropout, "Identity": identity, "Flatten": flatten, "Reshape": reshape, "Squeeze": squeeze,
	"Unsqueeze": unsqueeze, "Transpose": transpose, "DepthToSpace": depthToSpace, "SpaceToDepth": spaceToDepth,

	// move.go
	"Concat": concat, "Expand": expand, "Gather": gather, "Pad": pad, "Slice": slice, "Split": split, "Tile": tile,

	// conv.go, matmul.go, pool.go, resize.go
	"Conv": conv, "ConvTranspose": convTranspose, "Gemm": gemm, "MatMul": matMul,
	"AveragePool": pool(opr.AveragePool), "MaxPool": maxPool, "LpPool": lpPool, "GlobalLpPool": globalLpPool,
	"GlobalAveragePool": globalPool(opr.AveragePool), "GlobalMaxPool": globalPool(opr.MaxPool),
	"Resize": resize, "Upsample": resize,

	// reduce.go
	"ReduceMax": reduce(opr.ReduceMax), "ReduceMin": reduce(opr.ReduceMin), "ReduceMean": reduce(opr.ReduceMean),
	"ReduceProd": reduce(opr.ReduceProd), "ReduceSum": reduce(opr.ReduceSum),
	"ReduceL1": reduceL1, "ReduceL2": reduceL2, "ReduceSumSquare": reduceSumSquare,
	"ReduceLogSum": reduceLogSum, "ReduceLogSumExp": reduceLogSumExp,
	"ArgMax": argExtreme(opr.ArgMax), "ArgMin": argExtreme(opr.ArgMin), "Softmax": softmax(false), "LogSoftmax": softmax(true),
	"Hardmax": alongAxis(hardmax),

	// normalize.go
	"BatchNormalization": batchNorm, "GroupNormalization": groupNorm, "InstanceNormalization": instanceNorm,
	"LayerNormalization": layerNorm, "LpNormalization": lpNorm, "RMSNormalization": rmsNorm, "LRN": localResponseNorm,
	"MeanVarianceNormalization": meanVarianceNorm,

	// index.go, detect.go, grid.go
	"GatherElements": gatherElements, "GatherND": gatherND, "Scatter": scatterElements, "ScatterElements": scatterElements,
	"ScatterND": scatterND, "TopK": topK, "NonZero": nonZero, "NonMaxSuppression": nonMaxSuppression, "RoiAlign": roiAlign,
	"AffineGrid": affineGrid, "GridSample": gridSample,

	// attention.go, einsum.go, recurrent.go
	"Attention": attention, "RotaryEmbedding": rotaryEmbedding, "Einsum": einsum,
	"RNN": recurrent(opr.RNN), "GRU": recurrent(opr.GRU), "LSTM": recurrent(opr.LSTM),

	// signal.go
	"DFT": dft, "STFT": stft, "MelWeightMatrix": melWeightMatrix,
	"HannWindow": cosineWindow(0.5, -0.5), "HammingWindow": cosineWindow(25.0/46, -21.0/46), "BlackmanWindow": cosineWindow(0.42, -0.5, 0.08),

	// sequence.go
	"SequenceEmpty": sequenceEmpty, "SequenceConstruct": sequenceConstruct, "SequenceInsert": sequenceInsert, "SequenceErase": sequenceErase,
	"SequenceAt": sequenceAt, "SequenceLength": sequenceLength, "SplitToSequence": splitToSequence, "ConcatFromSequence": concatFromSequence,

	// unpool.go, deform.go
	"MaxUnpool": maxUnpool, "DeformConv": deformConv,

	// integer.go
	"DynamicQuantizeLinear": dynamicQuantizeLinear, "ConvInteger": convInteger, "MatMulInteger": matMulInteger,

	// quantize.go, qlinear.go
	"QuantizeLinear": quantizeLinear, "DequantizeLinear": dequantizeLinear, "QLinearConv": qLinearConv, "QLinearMatMul": qLinearMatMul,

	// Those that are one of ours as they stand.
	"CumSum": func(c *call) *value {
		axis := axisOf(truncated(c.number(c.input(1))), len(c.input(0).Shape))
		return c.apply(opr.CumSum{Axis: axis, Exclusive: c.flag("exclusive"), Reverse: c.flag("reverse")}, c.input(0))
	},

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
	"com.microsoft.QLinearSoftmax":           qLinear(softmax(false), 1),
	"com.microsoft.GridSample":               gridSample,
	"com.microsoft.MatMulNBits":              matMulNBits,
	"com.microsoft.DynamicQuantizeLSTM":      dynamicQuantizeLSTM,
	"com.microsoft.QLinearConcat":            qLinearConcat,

	// fused.go, fusedattention.go
	"com.microsoft.FusedConv":                        fusedConv,
	"com.microsoft.FusedGemm":                        fusedGemm,
	"com.microsoft.FusedMatMul":                      fusedMatMul,
	"com.microsoft.TransposeMatMul":                  fusedMatMul,
	"com.microsoft.BiasGelu":                         afterBias(opr.GELU),
	"com.microsoft.FastGelu":                         afterBias(opr.GELUTanh),
	"com.microsoft.QuickGelu":                        quickGelu,
	"com.microsoft.SkipLayerNormalization":           skipNorm(layerNorm, 4),
	"com.microsoft.SkipSimplifiedLayerNormalization": skipNorm(rmsNorm, 3),
	"com.microsoft.EmbedLayerNormalization":          embedLayerNorm,
	"com.microsoft.Attention":                        projectedAttention,
	"com.microsoft.MultiHeadAttention":               multiHeadAttention,
	"SimplifiedLayerNormalization":                   rmsNorm,
}

const (
	windowAttributes    = "auto_pad dilations kernel_shape pads strides "
	recurrentAttributes = "activation_alpha activation_beta activations clip direction hidden_size layout output_sequence "
)

// knownAttributes lists, for operators of either domain, the attributes that are honoured, that are
// refused, or that cannot change a result in inference.
var knownAttributes = func() map[string][]string {
	known := map[string][]string{}
	for ops, attributes := range map[string]string{
		"Add Sub Mul Div Pow And Or Xor Equal Less Greater":                 "axis broadcast",
		"Concat Flatten Gather GatherElements Scatter OneHot QLinearConcat": "axis",
		"Softmax LogSoftmax Hardmax":                                        "axis",
		"Celu Elu LeakyRelu Swish ThresholdedRelu QLinearLeakyRelu":         "alpha",
		"ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax":          "axes keepdims noop_with_empty_axes",
		"ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare":         "axes keepdims noop_with_empty_axes",

		"FusedConv":                   windowAttributes + "activation activation_params group",
		"FusedGemm":                   "activation activation_alpha activation_beta activation_gamma alpha beta transA transB",
		"FusedMatMul TransposeMatMul": "alpha transA transB transBatchA transBatchB",
		"QuickGelu":                   "alpha",
		"SkipLayerNormalization SkipSimplifiedLayerNormalization": "epsilon",
		"SimplifiedLayerNormalization":                            "axis epsilon stash_type",
		"EmbedLayerNormalization":                                 "epsilon mask_index_type",
		"Attention MultiHeadAttention":                            "mask_filter_value num_heads scale unidirectional",
		"HannWindow HammingWindow BlackmanWindow":                 "output_datatype periodic",

		"Loop SequenceMap":   "body",
		"Scan":               "body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes scan_output_directions",
		"SequenceEmpty":      "dtype",
		"SplitToSequence":    "axis keepdims",
		"ConcatFromSequence": "axis new_axis",

		"EyeLike":                   "dtype k",
		"GlobalLpPool":              "p",
		"LpPool":                    windowAttributes + "ceil_mode p",
		"MeanVarianceNormalization": "axes",
		"Shrink":                    "bias lambd",

		"DFT":                      "axis inverse onesided",
		"DeformConv":               "dilations group kernel_shape offset_group pads strides",
		"MaxUnpool":                "kernel_shape pads strides",
		"MelWeightMatrix":          "output_datatype",
		"STFT":                     "onesided",
		"AffineGrid":               "align_corners",
		"ArgMax ArgMin":            "axis keepdims select_last_index",
		"Attention":                "is_causal kv_num_heads q_num_heads qk_matmul_output_mode softcap softmax_precision do_rotary past_present_share_buffer qkv_hidden_sizes rotary_embedding_dim",
		"AveragePool":              windowAttributes + "ceil_mode count_include_pad",
		"BatchNormalization":       "epsilon is_test momentum spatial training_mode",
		"Cast CastLike":            "round_mode saturate to",
		"Clip":                     "max min",
		"Constant":                 "value value_float value_floats value_int value_ints",
		"ConstantOfShape":          "value",
		"Conv ConvInteger":         windowAttributes + "group",
		"ConvTranspose":            windowAttributes + "group output_padding output_shape",
		"CumSum":                   "exclusive reverse",
		"DepthToSpace":             "blocksize mode",
		"DequantizeLinear":         "axis block_size output_dtype",
		"Dropout":                  "is_test ratio seed",
		"Einsum":                   "equation",
		"GRU":                      recurrentAttributes + "linear_before_reset",
		"GatherND":                 "batch_dims",
		"Gelu":                     "approximate",
		"Gemm QGemm":               "alpha beta broadcast transA transB",
		"GridSample":               "align_corners mode padding_mode",
		"GroupNormalization":       "epsilon num_groups stash_type",
		"HardSigmoid":              "alpha beta",
		"If":                       "else_branch then_branch",
		"InstanceNormalization":    "epsilon",
		"IsInf":                    "detect_negative detect_positive",
		"LRN":                      "alpha beta bias size",
		"LSTM DynamicQuantizeLSTM": recurrentAttributes + "input_forget",
		"LayerNormalization":       "axis epsilon stash_type",
		"LpNormalization":          "axis p",
		"MatMulNBits":              "K N accuracy_level bits block_size",
		"MaxPool":                  windowAttributes + "ceil_mode storage_order",
		"Mod":                      "fmod",
		"NonMaxSuppression":        "center_point_box",
		"Pad":                      "mode pads value",
		"QLinearAveragePool":       windowAttributes + "ceil_mode channels_last count_include_pad",
		"QLinearConv":              windowAttributes + "group",
		"QLinearGlobalAveragePool": "channels_last",
		"QLinearSoftmax":           "axis opset",
		"QuantizeLinear":           "axis block_size output_dtype precision saturate",
		"RMSNormalization":         "axis epsilon stash_type",
		"RNN":                      recurrentAttributes,
		"Range":                    "stash_type",
		"Reshape":                  "allowzero",
		"Resize":                   "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value keep_aspect_ratio_policy mode nearest_mode",
		"RoiAlign":                 "coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale",
		"RotaryEmbedding":          "interleaved num_heads rotary_embedding_dim",
		"ScatterElements":          "axis reduction",
		"ScatterND":                "reduction",
		"Selu":                     "alpha gamma",
		"Shape":                    "end start",
		"Slice":                    "axes ends starts",
		"SpaceToDepth":             "blocksize mode",
		"Split":                    "axis num_outputs split",
		"Squeeze Unsqueeze":        "axes",
		"TopK":                     "axis k largest sorted",
		"Transpose":                "perm",
		"Trilu":                    "upper",
		"Upsample":                 "mode scales",
	} {
		for op := range strings.FieldsSeq(ops) {
			known[op] = append(known[op], strings.Fields(attributes)...)
		}
	}
	return known
}()
