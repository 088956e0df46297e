package simplify

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func TestGolden(t *testing.T) {
	for name, define := range examples {
		t.Run(name, func(t *testing.T) {
			g := build(define)
			got, path := "-- before --\n"+text(g)+"-- after --\n"+text(simplified(t, g)), filepath.Join("testdata", name+".txt")
			if *update {
				if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			want, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(strings.ReplaceAll(string(want), "\r", ""), got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

// In the examples, a name that starts with "not" marks a near miss that must stay as it is.
var examples = map[string]func(b net){
	"normalized_signal": func(b net) {
		b.input("x", 1, 4, 1, 6)
		b.conv("c", "x", 4, 1)
		b.reshape("signal", "c", 1, 4, 6)
		b.op("normal", opr.Normalize{Axes: []int{2}, Post: []opr.PostOp{{Mode: opr.Mul, Value: b.noise(1, 4, 1)}}}, "signal")
		b.elemwise("y", opr.GELU, "normal")
		b.conv("d", "x", 4, 3)
		b.reshape("groups", "d", 1, 2, 12)
		b.op("not_whole_axes", opr.Normalize{Axes: []int{2}}, "groups")
	},
	"constants": func(b net) {
		b.input("x", 1, 4, 3, 3)
		b.constant("k", 8)
		b.op("halves", opr.Split{Sizes: []int{4, 4}}, "k")
		b.reshape("column", "halves.0", 4, 1, 1)
		b.op("spread", opr.Broadcast{Shape: []int{4, 3, 3}}, "column")
		b.elemwise("y", opr.Sub, "spread", "x")
		b.input("small", 1, 1, 3)
		b.elemwise("grown", opr.Mul, "small", "spread")
		b.op("spread_input", opr.Broadcast{Shape: []int{4, 3, 3}}, "small")
		b.elemwise("z", opr.Max, "spread_input", "x")
	},
	"movers": func(b net) {
		b.input("x", 2, 6, 4)
		b.reshape("flat", "x", 48)
		b.reshape("back", "flat", 2, 6, 4)
		b.pad("unpadded", "back", 0, []int{0, 0, 0}, []int{0, 0, 0})
		b.elemwise("same", opr.Identity, "unpadded")
		b.output("same")
		b.op("parts", opr.Split{Axis: 1, Sizes: []int{2, 0, 4}}, "same")
		b.op("reversed", opr.Slice{Start: []int{0, 3, 0}, Step: []int{1, -2, 1}, Size: []int{2, 2, 4}}, "parts.2")
		b.op("joined", opr.Concat{Axis: 1}, "parts.1", "parts.0")
		b.op("indices", opr.Constant{Value: graph.TensorOf([]int64{-3, 2}, 2)})
		b.op("looked_up", opr.Lookup{Axis: 2}, "x", "indices")
	},
	"common": func(b net) {
		b.input("x", 2, 3)
		b.by("a", opr.Mul, "x", 2)
		b.by("b", opr.Mul, "x", 2)
		b.by("not_same", opr.Mul, "x", 3)
		b.op("y", opr.Concat{}, "a", "b", "not_same")
	},
	"steps": func(b net) {
		b.input("x", 2, 3)
		b.by("low", opr.Max, "x", 0)
		b.by("clamped", opr.Min, "low", 6)
		b.by("cubed", opr.Pow, "x", 3)
		b.by("shifted", opr.Add, "x", 3)
		b.by("reciprocal", opr.Pow, "shifted", -1)
		b.input("other", 2, 3)
		b.by("raised", opr.Add, "other", 3)
		b.elemwise("ramp", opr.ReLU6, "raised")
		b.by("ramp_scaled", opr.Div, "ramp", 6)
		b.by("fifth", opr.Mul, "x", 0.2)
		b.by("centered", opr.Add, "fifth", 0.5)
		b.op("hard_sigmoid", opr.Elemwise{Steps: []opr.PostOp{{Mode: opr.Clip, Beta: 1}}}, "centered")
		b.by("quarter", opr.Div, "x", 4)
		b.by("not_merged", opr.Mul, "quarter", 8)
		b.by("unmasked", opr.Add, "x", 0)
		b.op("weights", opr.Softmax{Axis: 1}, "unmasked")
		b.by("not_invertible", opr.Div, "x", 41)
	},
	"gated": func(b net) {
		for _, x := range []string{"a", "b", "c", "d", "e", "f", "g"} {
			b.input(x, 2, 9)
		}
		b.elemwise("a1", opr.Sigmoid, "a")
		b.elemwise("silu", opr.Mul, "a1", "a")
		b.by("b1", opr.Add, "b", 3)
		b.elemwise("b2", opr.ReLU6, "b1")
		b.elemwise("b3", opr.Mul, "b", "b2")
		b.by("hard_swish", opr.Div, "b3", 6)
		b.by("c1", opr.Div, "c", 1.4142135)
		b.elemwise("c2", opr.Erf, "c1")
		b.by("c3", opr.Add, "c2", 1)
		b.by("c4", opr.Mul, "c", 0.5)
		b.elemwise("gelu", opr.Mul, "c4", "c3")
		b.by("d1", opr.Pow, "d", 3)
		b.by("d2", opr.Mul, "d1", 0.044715)
		b.elemwise("d3", opr.Add, "d", "d2")
		b.by("d4", opr.Mul, "d3", 0.797885)
		b.elemwise("d5", opr.Tanh, "d4")
		b.by("d6", opr.Add, "d5", 1)
		b.by("d7", opr.Mul, "d6", 0.5)
		b.elemwise("gelu_tanh", opr.Mul, "d", "d7")
		b.elemwise("e1", opr.Exp, "e")
		b.by("e2", opr.Add, "e1", 1)
		b.elemwise("e3", opr.Log, "e2")
		b.elemwise("e4", opr.Tanh, "e3")
		b.elemwise("mish", opr.Mul, "e", "e4")
		b.by("f1", opr.Mul, "f", 1.702)
		b.elemwise("f2", opr.Sigmoid, "f1")
		b.elemwise("quick_gelu", opr.Mul, "f", "f2")
		b.by("g1", opr.Add, "g", 2)
		b.elemwise("g2", opr.ReLU6, "g1")
		b.elemwise("not_centered", opr.Mul, "g", "g2")
	},
	"prelu": func(b net) {
		b.input("x", 1, 4, 2, 2)
		b.elemwise("above", opr.ReLU, "x")
		b.elemwise("negated", opr.Neg, "x")
		b.elemwise("below", opr.ReLU, "negated")
		b.with("sloped", opr.Mul, "below", b.noise(4, 1, 1))
		b.elemwise("prelu", opr.Sub, "above", "sloped")
		b.by("tenth", opr.Mul, "x", 0.1)
		b.elemwise("leaky", opr.Max, "tenth", "x")
		b.by("double", opr.Mul, "x", 2)
		b.elemwise("not_leaky", opr.Max, "x", "double")
	},
	"channels_last_block": func(b net) {
		b.input("x", 2, 6, 3, 5)
		b.depthwise("mixed", "x")
		b.transpose("last", "mixed", 0, 2, 3, 1)
		mean := opr.Reduce{Mode: opr.ReduceMean, Axes: []int{3}}
		b.op("mean", mean, "last")
		b.elemwise("centered", opr.Sub, "last", "mean")
		b.by("squares", opr.Pow, "centered", 2)
		b.op("variance", mean, "squares")
		b.by("safe", opr.Add, "variance", 0.01)
		b.elemwise("deviation", opr.Sqrt, "safe")
		b.elemwise("normal", opr.Div, "centered", "deviation")
		b.with("scaled", opr.Mul, "normal", b.noise(6))
		b.constant("matrix", 6, 6)
		b.op("product", opr.MatMul{}, "scaled", "matrix")
		b.with("biased", opr.Add, "product", b.noise(6))
		b.transpose("first", "biased", 0, 3, 1, 2)
		b.elemwise("y", opr.Add, "x", "first")
	},
	"keras_normalization": func(b net) {
		// layer adds the pieces that all versions share, with NAME_k = scale / deviation.
		layer := func(name string) {
			mean := opr.Reduce{Mode: opr.ReduceMean, Axes: []int{3}}
			b.input(name+"_in", 1, 4, 3, 5)
			b.depthwise(name+"_mixed", name+"_in")
			b.transpose(name, name+"_mixed", 0, 2, 3, 1)
			b.op(name+"_mean", mean, name)
			b.elemwise(name+"_centered", opr.Sub, name, name+"_mean")
			b.elemwise(name+"_squares", opr.Mul, name+"_centered", name+"_centered")
			b.op(name+"_variance", mean, name+"_squares")
			b.by(name+"_safe", opr.Add, name+"_variance", 0.01)
			b.by(name+"_reciprocal", opr.Pow, name+"_safe", -0.5)
			b.with(name+"_k", opr.Mul, name+"_reciprocal", b.noise(4))
			b.elemwise(name+"_scaled", opr.Mul, name, name+"_k")
		}
		layer("a")
		b.elemwise("a_offset", opr.Mul, "a_mean", "a_k")
		b.constant("shift", 4)
		b.elemwise("a_rest", opr.Sub, "shift", "a_offset")
		b.elemwise("keras2", opr.Add, "a_scaled", "a_rest")
		layer("b")
		b.elemwise("b_negative", opr.Neg, "b_mean")
		b.elemwise("b_offset", opr.Mul, "b_negative", "b_k")
		b.with("b_rest", opr.Add, "b_offset", b.noise(4))
		b.elemwise("keras3", opr.Add, "b_scaled", "b_rest")
		layer("c")
		b.elemwise("c_offset", opr.Mul, "c_mean", "c_k")
		b.elemwise("not_centered", opr.Add, "c_scaled", "c_offset")
	},
	"matrices": func(b net) {
		b.input("x", 2, 4, 3, 5)
		b.conv("image", "x", 6, 3)
		b.reshape("rows", "image", 2, 6, 15)
		b.transpose("tokens", "rows", 0, 2, 1)
		b.constant("up", 6, 8)
		b.op("wide", opr.MatMul{}, "tokens", "up")
		b.with("biased", opr.Add, "wide", b.noise(8))
		b.elemwise("active", opr.GELU, "biased")
		b.constant("down", 8, 3)
		b.op("y", opr.MatMul{}, "active", "down")
		b.input("vectors", 3, 6)
		b.op("z", opr.MatMul{}, "vectors", "up")
		b.constant("left", 5, 3)
		b.op("mixed", opr.MatMul{}, "left", "vectors")
	},
	"transposes": func(b net) {
		b.input("x", 1, 4, 5, 3)
		b.with("centered", opr.Sub, "x", b.noise(3))
		b.transpose("first", "centered", 0, 3, 1, 2)
		b.conv("a", "first", 4, 3)
		b.transpose("a_last", "a", 0, 2, 3, 1)
		b.op("joined", opr.Concat{Axis: 3}, "a_last", "x")
		b.op("large", opr.Resize{Mode: opr.Linear, Coordinates: opr.HalfPixel, Size: []int{1, 8, 10, 7}}, "joined")
		b.pad("padded", "large", 0, []int{0, 0, 0, 0}, []int{0, 1, 1, 0})
		b.transpose("padded_first", "padded", 0, 3, 1, 2)
		b.conv("b", "padded_first", 5, 1)
		b.transpose("b_last", "b", 0, 2, 3, 1)
		b.op("y", opr.Softmax{Axis: 3}, "b_last")
		b.input("square", 1, 4, 4, 4)
		b.conv("c", "square", 4, 1)
		b.transpose("not_cancelled", "c", 0, 1, 3, 2)
		b.conv("z", "not_cancelled", 4, 3)
	},
	"pooling": func(b net) {
		b.input("x", 2, 3, 4, 5)
		b.op("greatest", opr.Reduce{Mode: opr.ReduceMax, Axes: []int{3, 2}}, "x")
		b.op("not_pooled", opr.Reduce{Mode: opr.ReduceMax, Axes: []int{1, 2}}, "x")
		b.op("rows", opr.Reduce{Mode: opr.ReduceMean, Axes: []int{3}}, "x")
		b.reshape("squeezed", "rows", 2, 3, 4)
		b.op("mean", opr.Reduce{Mode: opr.ReduceMean, Axes: []int{2}}, "squeezed")
		b.input("square", 1, 2, 3, 3)
		b.op("whole", opr.Pooling{Mode: opr.AveragePool, Window: opr.Square(3, 1, 0)}, "square")
	},
	"squeeze_excite": func(b net) {
		b.input("x", 2, 4, 3, 3)
		b.op("mean", opr.Pooling{Mode: opr.AveragePool, Global: true}, "x")
		b.conv("logits", "mean", 4, 1)
		b.elemwise("gate", opr.Sigmoid, "logits")
		b.elemwise("gated", opr.Mul, "gate", "x")
		b.elemwise("y", opr.Add, "gated", "x")
	},
	"fusion": func(b net) {
		b.input("x", 1, 4, 3, 3)
		b.conv("a", "x", 4, 3)
		b.with("scaled", opr.Mul, "a", b.noise(4, 1, 1))
		b.with("shifted", opr.Add, "scaled", b.noise(4, 1, 1))
		b.op("later", opr.Softmax{Axis: 1}, "x")
		b.elemwise("difference", opr.Sub, "later", "shifted")
		b.elemwise("active", opr.ReLU, "difference")
		b.with("y", opr.Mul, "active", b.noise(4, 1, 1))
		b.conv("read_twice", "y", 4, 1)
		b.elemwise("sum", opr.Add, "read_twice", "x")
		b.elemwise("not_fused", opr.Mul, "sum", "read_twice")
		b.conv("seen", "x", 4, 1)
		b.output("seen")
		b.elemwise("not_past_output", opr.ReLU, "seen")
	},
	"kernel_limits": func(b net) {
		b.input("x", 1, 4, 3, 3)
		b.conv("a", "x", 4, 1)
		b.with("not_per_channel", opr.Add, "a", b.noise(3, 3))
		narrow := b.filter("x", 2, 1, 1)
		narrow.Post = []opr.PostOp{opr.Activation(opr.ReLU), opr.Activation(opr.Sigmoid)}
		b.op("narrow", opr.ConvBias{Conv: narrow}, "x")
		b.conv("sum0", "x", 4, 3)
		for i, term := range strings.Fields("p q r s t u") {
			b.input(term, 1, 4, 3, 3)
			b.elemwise("sum"+string(rune('1'+i)), opr.Add, "sum"+string(rune('0'+i)), term)
		}
	},
	"weights": func(b net) {
		b.input("x", 1, 4, 3, 3)
		b.with("centered", opr.Sub, "x", b.noise(4, 1, 1))
		b.by("scaled", opr.Div, "centered", 3)
		b.conv("y", "scaled", 6, 1)
		b.by("not_before_padding", opr.Add, "x", 1)
		b.conv("z", "not_before_padding", 6, 3)
		up := opr.Conv{Window: opr.Square(2, 2, 0), Groups: 2, Filter: opr.Filter{Weight: b.noise(4, 3, 2, 2)}}
		b.op("up", opr.ConvolutionBackwardData{Conv: up}, "x")
		b.with("up_scaled", opr.Mul, "up", b.noise(6, 1, 1))
		b.elemwise("up_negated", opr.Neg, "up_scaled")
	},
	"pads": func(b net) {
		b.input("x", 1, 4, 5, 5)
		around, none := []int{0, 0, 1, 1}, make([]int, 4)
		greatest, average := opr.Pooling{Mode: opr.MaxPool, Window: opr.Square(3, 2, 0)}, opr.Pooling{Mode: opr.AveragePool, Window: opr.Square(3, 2, 0)}
		b.pad("zeros", "x", 0, around, around)
		b.depthwise("convolved", "zeros")
		b.op("averaged", average, "zeros")
		b.op("not_over_negatives", greatest, "zeros")
		b.op("not_partly_counted", opr.Pooling{Mode: opr.AveragePool, Window: opr.Square(3, 2, 1)}, "zeros")
		b.elemwise("positive", opr.ReLU, "x")
		b.pad("positive_zeros", "positive", 0, around, around)
		b.op("greatest", greatest, "positive_zeros")
		b.op("not_all_padding", opr.Pooling{Mode: opr.MaxPool, Window: opr.Square(1, 2, 0)}, "positive_zeros")
		b.pad("ones", "x", 1, around, around)
		b.conv("not_zeros", "ones", 4, 1)
		b.pad("wider", "x", 0, none, []int{0, 3, 0, 0})
		b.conv("branch", "x", 7, 1)
		b.elemwise("sum", opr.Add, "wider", "branch")
	},
	"shuffle_units": func(b net) {
		b.input("x", 2, 3, 2, 3)
		b.conv("a", "x", 4, 1)
		b.conv("b", "x", 4, 3)
		b.concat("ab", "a", "b")
		b.reshape("pairs", "ab", 8, 2, 6)
		b.transpose("sides", "pairs", 1, 0, 2)
		b.reshape("stack", "sides", 2, 2, 4, 2, 3)
		for i, name := range []string{"even", "odd"} {
			b.op(name+"_picked", opr.Gather{Indices: []int{i}}, "stack")
			b.reshape(name, name+"_picked", 2, 4, 2, 3)
		}
		b.conv("c", "odd", 4, 1)
		b.concat("joined", "even", "c")
		b.shuffle("shuffled", "joined")
		b.depthwise("d", "shuffled")
		b.conv("y", "d", 4, 1)
	},
	"shuffles": func(b net) {
		b.input("x", 1, 6, 2, 3)
		b.shuffle("kept", "x")
		b.input("y", 1, 6, 2, 3)
		b.shuffle("gone", "y")
		b.conv("z", "gone", 4, 1)
		b.input("last", 1, 2, 3, 6)
		b.reshape("groups", "last", 1, 2, 3, 2, 3)
		b.transpose("swapped", "groups", 0, 1, 2, 4, 3)
		b.reshape("last_shuffled", "swapped", 1, 2, 3, 6)
		b.reshape("blocks", "x", 1, 6, 3, 2)
		b.transpose("pixels_swapped", "blocks", 0, 1, 3, 2)
		b.reshape("not_channels", "pixels_swapped", 1, 6, 2, 3)
	},
	"upsampling": func(b net) {
		b.input("coarse", 1, 32, 2, 2)
		b.input("fine", 1, 5, 4, 4)
		b.op("up", opr.Resize{Mode: opr.Linear, Coordinates: opr.HalfPixel, Size: []int{1, 32, 4, 4}}, "coarse")
		b.concat("neck", "up", "fine")
		b.conv("mixed", "neck", 6, 1)
		b.elemwise("y", opr.ReLU, "mixed")
		b.conv("alone", "up", 3, 1)
		b.conv("not_1x1", "up", 3, 3)
	},
	"linear_neighbours": func(b net) {
		b.input("x", 1, 4, 3, 3)
		b.conv("wide", "x", 16, 3)
		b.conv("y", "wide", 4, 1)
		b.conv("not_cheaper", "x", 1, 1)
		b.conv("z", "not_cheaper", 8, 1)
		b.conv("not_padded_alike", "x", 16, 1)
		b.conv("w", "not_padded_alike", 4, 3)
	},
	"tokens": func(b net) {
		b.input("x", 1, 4, 2, 3)
		b.conv("a", "x", 4, 3)
		b.reshape("flat", "a", 1, 4, 6)
		b.transpose("tokens", "flat", 0, 2, 1)
		b.op("norm", opr.Normalize{Axes: []int{2}, Epsilon: 0.1, Post: []opr.PostOp{{Mode: opr.Mul, Value: b.noise(4)}}}, "tokens")
		b.constant("w", 4, 4)
		b.op("product", opr.MatMul{}, "norm", "w")
		b.elemwise("active", opr.GELU, "product")
		b.elemwise("y", opr.Add, "tokens", "active")
	},
	"byte_tables": func(b net) {
		b.quantizedInput("x", 0.05, 128, 1, 4, 3, 3)
		b.elemwise("sigmoid", opr.Sigmoid, "x")
		b.round("gate", "sigmoid", 1.0/255, 0)
		b.elemwise("product", opr.Mul, "x", "gate")
		b.round("y", "product", 0.03, 10)
	},
	"split_block": func(b net) {
		b.input("x", 1, 4, 3, 3)
		b.conv("wide", "x", 6, 1)
		b.op("half", opr.Split{Axis: formats.C, Sizes: []int{3, 3}}, "wide")
		b.conv("a", "half.1", 3, 3)
		b.concat("joined", "half.0", "half.1", "a")
		b.concat("not_in_order", "a", "half.1", "half.0")
	},
	"dense_block": func(b net) {
		b.input("x", 1, 4, 3, 3)
		b.conv("a", "x", 2, 3)
		b.concat("xa", "x", "a")
		b.conv("b", "xa", 2, 3)
		b.concat("xab", "x", "a", "b")
		b.conv("c", "xab", 2, 3)
		b.concat("xabc", "x", "a", "b", "c")
		b.concat("not_a_prefix", "x", "b", "a")
	},
	"schedule": func(b net) {
		b.input("x", 1, 4, 3, 3)
		b.conv("left", "x", 4, 1)
		b.conv("right", "x", 4, 3)
		b.depthwise("y", "left")
		b.depthwise("z", "right")
	},
	"quantized_convolutions": func(b net) {
		b.quantizedInput("x", 0.02, 120, 1, 4, 5, 5)
		b.conv("a", "x_q", 4, 1)
		b.elemwise("clamped", opr.ReLU6, "a")
		b.round("b", "clamped", 0.0213, 0)
		b.depthwise("c", "b_q")
		b.round("d", "c", 0.031, 130)
		b.elemwise("sum", opr.Add, "x", "d")
		b.elemwise("not_redundant", opr.ReLU, "sum")
		b.round("e", "not_redundant", 0.037, 9)
		b.elemwise("table", opr.SiLU, "e")
		b.round("y", "table", 0.033, 12)
		b.output("b")
	},
	"quantized_movers": func(b net) {
		b.quantizedInput("x", 0.02, 120, 1, 4, 4, 4)
		b.op("pooled", opr.Pooling{Mode: opr.AveragePool, Window: opr.Square(3, 1, 1)}, "x")
		b.round("a", "pooled", 0.0171, 110)
		b.conv("sums", "x_q", 2, 1)
		b.round("b", "sums", 0.031, 130)
		b.concat("joined", "x", "a", "b")
		b.round("c", "joined", 0.0171, 110)
		b.transpose("last", "c", 0, 2, 3, 1)
		b.round("d", "last", 0.0171, 110)
		b.reshape("rows", "d", 16, 10)
		b.round("e", "rows", 0.0171, 110)
		b.op("not_integer", opr.Softmax{Axis: 1}, "e")
		b.round("y", "not_integer", 0.004, 0)
		b.input("f", 3, 4)
		b.round("not_exact", "f", 0.1, 128)
		b.typedInput("half", graph.Encoding{DType: formats.Float16}, 3, 4)
		b.op("single", opr.TypeCvt{}, "half")
		b.op("half_again", opr.TypeCvt{Output: graph.Encoding{DType: formats.Float16}}, "single")
	},
}
