package model

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/model/internal/onnx"
)

// mischief makes nodes that are well encoded but make little sense, which mutating bytes seldom does.
type mischief struct{ *rand.Rand }

func pick[T any](m mischief, choices ...T) T { return choices[m.IntN(len(choices))] }

func (m mischief) int() int {
	return pick(m, 0, 0, 1, 1, 1, 1, 2, 2, 2, 3, 4, -1, -1, -2, 1<<16, math.MaxInt32, math.MinInt32)
}

func (m mischief) ints(n int) []int {
	ints := make([]int, n)
	for i := range ints {
		ints[i] = m.int()
	}
	return ints
}

func (m mischief) tensor(rank int) *graph.Tensor {
	shape := make(formats.Shape, rank)
	for axis := range shape {
		shape[axis] = pick(m, 1, 1, 1, 2, 2, 2, 2, 4, 4, 0)
	}
	d := pick(m, formats.Float32, formats.Float32, formats.Float32, formats.Int64, formats.Int32, formats.Uint8, formats.Bool)
	t := graph.NewTensor(graph.Type{Encoding: graph.Encoding{DType: d}, Shape: shape})
	values := t.Float64s()
	for i := range values {
		values[i] = float64(m.int()) * pick(m, 1, 1, 1, 1, 1, 1, 1, 1, 0.5, math.NaN())
	}
	t.SetFloat64s(values)
	return t
}

func (m mischief) attribute() []byte {
	switch m.IntN(5) {
	case 0, 1:
		return intsAttr(pick(m, "kernel_shape", "kernel_shape", "strides", "dilations", "pads", "output_padding", "output_shape", "axes", "perm", "split", "starts", "ends", "qkv_hidden_sizes"), m.ints(pick(m, 0, 1, 2, 2, 4))...)
	case 2, 3:
		return intAttr(pick(m, "axis", "axis", "group", "blocksize", "size", "num_groups", "to", "transA", "transB", "keepdims", "ceil_mode", "broadcast", "fmod", "start", "p",
			"batch_dims", "q_num_heads", "kv_num_heads", "num_heads", "rotary_embedding_dim", "block_size", "K", "N", "layout", "antialias", "output_height", "sampling_ratio",
			"inverse", "onesided", "periodic", "output_datatype", "offset_group", "transBatchA", "unidirectional", "storage_order"), m.int())
	}
	return pick(m, stringAttr("auto_pad", "SAME_LOWER"), stringAttr("mode", pick(m, "linear", "cubic", "reflect")),
		stringAttr("equation", pick(m, "ij,jk", "...ii->...i", "i,i->ii", "->", "a...b,...->...")), stringAttr("direction", "bidirectional"),
		stringAttr("keep_aspect_ratio_policy", "not_larger"),
		floatAttr("alpha", float32(m.int())), tensorAttr("value", m.tensor(m.IntN(2))))
}

func (m mischief) file(op string) []byte {
	x, initializers, words := m.tensor(pick(m, 0, 1, 2, 2, 3, 4, 4, 4)), tensors{}, []string{pick(m, "y", "y", "y z"), "=", op}
	for i := range pick(m, 0, 1, 1, 2, 2, 2, 3, 3, 4, 5, 9) {
		name := pick(m, fmt.Sprint("c", i), fmt.Sprint("c", i), fmt.Sprint("c", i), "x", "_")
		if i == 0 {
			name = pick(m, "x", "x", name)
		}
		initializers[fmt.Sprint("c", i)], words = m.tensor(pick(m, 0, 1, 1, len(x.Shape))), append(words, name)
	}
	var attributes [][]byte
	for range m.IntN(4) {
		attributes = append(attributes, m.attribute())
	}
	return onnxFile(pick(m, 6, 9, 11, 13, 21), onnxGraph(x.Type, formats.Float32, initializers, node(strings.Join(words, " "), attributes...)))
}

func TestSenselessNodes(t *testing.T) {
	const tries = 100
	if len(onnx.Operators()) < 100 {
		t.Fatalf("only these operators are listed: %v", onnx.Operators())
	}
	for _, op := range onnx.Operators() {
		t.Run(op, func(t *testing.T) {
			for seed := range uint64(tries) {
				fuzzModel(t, mischief{rand.New(rand.NewPCG(seed, 0))}.file(op), nil)
			}
		})
	}
}
