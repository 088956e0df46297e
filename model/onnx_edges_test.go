package model

import (
	"maps"
	"math"
	"testing"

	"github.com/layoutopt/layoutopt/graph"
)

var (
	notANumber = float32(math.NaN())
	withNaNs   = floats(dims{3, 5}, 1, notANumber, infinity, notANumber, 0, notANumber, 1, 3, 2, 0, 1, 2, 3, -infinity, 3)
	axis1      = intAttr("axis", 1)
	lastIndex  = intAttr("select_last_index", 1)
)

// edgeCases are at the edges of what the specification allows: NaN, infinity, and lists that are empty.
var edgeCases = map[string]operatorCase{
	"ArgMax of NaN":       {x: withNaNs, y: shaped(int64s(1, 0, 2), 3, 1), nodes: nodes(node("y = ArgMax x", axis1))},
	"last ArgMax of NaN":  {x: withNaNs, y: shaped(int64s(3, 0, 4), 3, 1), nodes: nodes(node("y = ArgMax x", axis1, lastIndex))},
	"ArgMin of NaN":       {x: withNaNs, y: shaped(int64s(1, 0, 1, 0, 0), 1, 5), nodes: lines("y = ArgMin x")},
	"last ArgMax of -inf": {x: vector(-infinity, -infinity, -infinity), y: int64s(2), nodes: nodes(node("y = ArgMax x", lastIndex))},
	"a sequence of length 0": {x: floats(dims{1, 2, 1}, 1, 1), y: floats(dims{1, 2, 1}, 0, 6),
		initializers: tensors{"w": floats(dims{1, 1, 1}, 1), "lengths": int32s(0, 1), "first": floats(dims{1, 2, 1}, 5, 5)},
		nodes:        nodes(node("all y = RNN x w w _ lengths first", message{}.string(1, "activations").string(9, "Relu")))},
	"Resize at opset 10":                      {opset: 10, x: ramp(4, 2), y: floats(dims{2, 3}, 0, 0, 1, 4, 4, 5), initializers: tensors{"s": vector(0.6, 1.7)}, nodes: lines("y = Resize x s")},
	"Unsqueeze of no axes":                    {x: signed, y: vector(0, 0, 3), initializers: tensors{"none": int64s()}, nodes: lines("u = Unsqueeze x none", "y = Relu u")},
	"LpNormalization whose squares underflow": {x: vector(1e-25, 1e-25), y: vector(0, 0), nodes: lines("y = LpNormalization x")},
	"Clip of infinity at opset 10":            {opset: 10, x: vector(infinity), y: vector(math.MaxFloat32), nodes: nodes(node("y = Clip x", floatAttr("min", 0)))},
	"Pad of no axes":                          {opset: 18, x: signed, y: vector(0, 0, 3), initializers: tensors{"none": int64s()}, nodes: lines("p = Pad x none _ none", "y = Relu p")},
	"Pad of no rows": {x: ramp(1, 2), y: ramp(0, 4), initializers: tensors{"p": int64s(0, 1, 0, 1), "none": int64s()},
		nodes: nodes(node("e = Gather x none"), node("y = Pad e p", stringAttr("mode", "edge")))},
	"Slice far beyond the ends": {x: signed, y: vector(3, 0, -2), initializers: tensors{"from": int64s(math.MaxInt64), "to": int64s(math.MinInt64), "by": int64s(-1)},
		nodes: lines("y = Slice x from to _ by")},
	"Gemm with a beta of 0": {x: ramp(1, 2), y: floats(dims{1, 1}, 3), initializers: tensors{"w": floats(dims{2, 1}, 2, 3), "c": vector(notANumber)},
		nodes: nodes(node("y = Gemm x w c", floatAttr("beta", 0)))},
	// The scales are as many as the rows, but go by batch.
	"QLinearMatMul with scales by batch": {x: graph.TensorOf([]uint8{1, 2, 3, 4}, 2, 2, 1), y: graph.TensorOf([]uint8{5, 10, 40, 60}, 2, 2, 1),
		initializers: tensors{"xs": floats(dims{2, 1, 1}, 1, 2), "xz": graph.TensorOf([]uint8{0, 1}, 2, 1, 1), "w": graph.TensorOf([]uint8{5, 10}, 2, 1, 1),
			"one": scalar[float32](1), "zero": scalar[uint8](0)},
		nodes: lines("y = QLinearMatMul x xs xz w one zero one zero")},
}

func init() {
	maps.Copy(compiledCases, edgeCases)
	maps.Copy(operatorCases, edgeCases)
}

func TestNonMaxSuppressionWithNoThresholdKeepsEveryScore(t *testing.T) {
	initializers := tensors{"boxes": floats(dims{1, 3, 4}, 0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5), "most": int64s(math.MaxInt64), "least": vector(-infinity)}
	for line, want := range map[string]*graph.Tensor{
		"y = NonMaxSuppression boxes x most":         shaped(int64s(0, 0, 2, 0, 0, 1, 0, 0, 0), 3, 3),
		"y = NonMaxSuppression boxes x most _ least": shaped(int64s(0, 0, 2), 1, 3),
	} {
		c := operatorCase{x: floats(dims{1, 1, 3}, notANumber, -infinity, 1), y: want, initializers: initializers, nodes: lines(line)}
		wantTensor(t, must(must(build(c.file(), Options{})).Eval(t.Context(), tensors{"x": c.x}, nil))["y"], want)
	}
}

func TestExtentsOverTheLimitAreRefused(t *testing.T) {
	initializers := tensors{"shape": int64s(0, 1<<31), "count": int64s(1 << 31), "zero": int64s(0), "one": int64s(1), "scales": vector(1, 1<<31), "values": vector(0, 1)}
	for _, line := range []string{
		"y = Expand x shape", "y = Reshape x shape", "y = ConstantOfShape shape", "y = Tile x shape", "y = Range zero count one",
		"y = Resize x _ scales", "y = Resize x _ _ shape", "y = OneHot x count values",
	} {
		_, err := build(operatorCase{x: ramp(1, 1), y: signed, initializers: initializers, nodes: lines(line)}.file(), Options{})
		wantError(t, err, "2147483648 is too large")
	}
}
