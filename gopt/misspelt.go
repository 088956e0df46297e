package gopt

import (
	"fmt"
	"slices"
	"strings"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/suggest"
)

// onnxNames lists, by kind, the ONNX operators that mostly become it and that are not kinds themselves.
var onnxNames = map[string]string{
	"Compare":                 "Equal Greater GreaterOrEqual Less LessOrEqual",
	"ConvBias":                "Conv ConvInteger FusedConv Gemm QLinearConv",
	"ConvolutionBackwardData": "ConvTranspose",
	"Elemwise": `Abs Add BatchNormalization Ceil Celu Clip Div Elu Erf Exp Floor Gelu HardSigmoid HardSwish LeakyRelu Log Max Mean
		Min Mish Mul Neg Pow PRelu Reciprocal Relu Round Selu Sigmoid Softplus Softsign Sqrt Sub Sum Swish Tanh`,
	"ElemwiseMultiType": "QLinearAdd QLinearMul",
	"Normalize":         "GroupNormalization InstanceNormalization LayerNormalization RMSNormalization",
	"Pooling":           "AveragePool GlobalAveragePool GlobalMaxPool MaxPool",
	"Recurrent":         "GRU LSTM RNN",
	"Reduce":            "ArgMax ArgMin ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum",
	"Reshape":           "Flatten Squeeze Unsqueeze",
	"Resize":            "Upsample",
	"Softmax":           "LogSoftmax",
	"Trig":              "Atan Cos Sin Tan",
	"TypeCvt":           "DequantizeLinear QuantizeLinear",
}

// kindForONNX returns the kind that an ONNX operator becomes, or "".
func kindForONNX(operator string) string {
	for kind, names := range onnxNames {
		if slices.ContainsFunc(strings.Fields(names), func(name string) bool { return strings.EqualFold(name, operator) }) {
			return kind
		}
	}
	return ""
}

// Misspelt returns a notice for each listed kind that no node of g has, and that is nearly the kind of some node,
// or ONNX's name for it. That is no error, since an operator of the user's own may have any name.
// A [Result] has these among its Notices.
func (c *LayoutTransformContext) Misspelt(g *graph.Graph) (notices []string) {
	const lettersPerEdit, mostEdits = 4, 2
	if c == nil || len(c.added) == 0 || g.Verify() != nil {
		return nil
	}
	var present []string
	for _, n := range g.AllNodes() {
		present = including(present, n.Op.Kind())
	}
	unlisted := slices.DeleteFunc(slices.Clone(present), func(kind string) bool { return slices.Contains(c.added, kind) })
	for _, kind := range c.added {
		if slices.Contains(present, kind) || slices.Contains(builtInKinds(), kind) {
			continue
		}
		meant, edits := suggest.Nearest(kind, unlisted)
		switch {
		case slices.Contains(present, kindForONNX(kind)):
			meant = kindForONNX(kind)
		case edits > min(len(kind)/lettersPerEdit, mostEdits):
			meant = suggest.Akin(kind, unlisted) // another framework's name, such as Conv2D
		}
		if meant != "" {
			notices = append(notices, fmt.Sprintf("the context lists the operator kind %q, which no node has: did you mean %q?", kind, meant))
		}
	}
	return notices
}
