package model

import (
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/layoutopt/layoutopt/graph"
)

func init() {
	least := float32(math.Inf(-1))
	pairs := nodes(intsAttr("kernel_shape", 2), intsAttr("strides", 2))
	maps.Copy(operatorCases, map[string]operatorCase{
		"MaxPool indices": {x: floats(dims{1, 2, 5}, least, 3, 3, 1, 2, 5, 0, 7, 4, least), y: graph.TensorOf([]int64{0, 1, 4, 5, 7, 8}, 1, 2, 3),
			nodes: nodes(node("p y = MaxPool x", append(pairs, intsAttr("pads", 1, 0))...))},
		"MaxPool indices by column": {x: floats(dims{1, 1, 2, 3}, 1, 0, 9, 2, 0, 0), y: graph.TensorOf([]int64{1, 4}, 1, 1, 1, 2),
			nodes: nodes(node("p y = MaxPool x", intsAttr("kernel_shape", 2, 2), intAttr("storage_order", 1)))},
		"dilated MaxPool indices": {x: floats(dims{1, 1, 4}, 9, 1, 0, 2), y: graph.TensorOf([]int64{1, 0, 3, 2}, 1, 1, 4),
			nodes: nodes(node("p y = MaxPool x", intsAttr("kernel_shape", 2), intsAttr("dilations", 2), intsAttr("pads", 1, 1)))},
		"MaxUnpool": {x: floats(dims{1, 1, 4}, 1, 2, 4, 3), y: floats(dims{1, 1, 4}, 0, 2, 4, 0), nodes: nodes(node("p i = MaxPool x", pairs...), node("y = MaxUnpool p i", pairs...))},
		"MaxUnpool to an odd size": {x: floats(dims{1, 2, 3}, 1, 2, 9, 4, 3, 9), y: floats(dims{1, 2, 3}, 0, 2, 0, 4, 0, 0),
			nodes: nodes(node("p i = MaxPool x", pairs...), node("s = Shape x"), node("y = MaxUnpool p i s", pairs...))},
		// It reads half a pixel down and a quarter right of the first pixel, and half a pixel outside the second.
		"DeformConv": {opset: 19, x: floats(dims{1, 1, 2, 2}, 4, 8, 12, 16), y: floats(dims{1, 1, 1, 2}, 19, 25), nodes: nodes(node("y = DeformConv x w offsets b mask", intsAttr("strides", 2, 1))),
			initializers: tensors{"w": floats(dims{1, 1, 1, 1}, 2), "offsets": floats(dims{1, 2, 1, 2}, 0.5, 0, 0.25, 0.5), "b": vector(1), "mask": floats(dims{1, 1, 1, 2}, 1, 3)}},
	})
}

// Offsets of a whole pixel along the first axis move the padding. A last axis of 1 lets a Conv stand for a 3-D one.
func TestDeformConvWithWholeOffsetsIsConv(t *testing.T) {
	for axes := 1; axes <= 3; axes++ {
		planar := min(axes, 2)
		extents, kernel, size := dims{7, 6, 1}[:axes], dims{3, 2, 1}[:axes], dims{3, 5, 1}[:axes]
		strides, dilations, pads := dims{2, 1, 1}[:axes], dims{2, 1, 1}[:axes], make([]int, 2*axes)
		pads[0], pads[axes] = 1, 1
		offsets := graph.NewTensor(graph.Float32(slices.Concat(dims{2, 2 * []int{3, 6, 6}[axes-1] * axes}, size)...))
		for i := range graph.Elements[float32](offsets) {
			if i/offsets.Shape[2:].Size()%axes == 0 {
				graph.Elements[float32](offsets)[i] = 1
			}
		}
		x, w := noise(slices.Concat(dims{2, 4}, extents)...), noise(slices.Concat(dims{6, 2}, kernel)...)
		got := evaluated(t, 19, x, tensors{"w": w, "offsets": offsets}, node("y = DeformConv x w offsets",
			intsAttr("strides", strides...), intsAttr("dilations", dilations...), intsAttr("pads", pads...), intAttr("group", 2), intAttr("offset_group", 2)))

		x.Shape, w.Shape, got.Shape, pads = x.Shape[:2+planar], w.Shape[:2+planar], got.Shape[:2+planar], make([]int, 2*planar)
		pads[planar] = 2
		wantTensor(t, got, evaluated(t, 19, x, tensors{"w": w}, node("y = Conv x w",
			intsAttr("strides", strides[:planar]...), intsAttr("dilations", dilations[:planar]...), intsAttr("pads", pads...), intAttr("group", 2))))
	}
}
