package model

import (
	"maps"

	"github.com/layoutopt/layoutopt/graph"
)

func init() {
	x, front := floats(dims{1, 1, 2, 2, 2}, 1, 2, 3, 4, 5, 6, 7, 8), intsAttr("pads", 1, 0, 0, 0, 0, 0)
	cases := map[string]operatorCase{
		"3-D Conv": {x: x, y: floats(dims{1, 1, 2, 2, 1}, 2100, 4300, 6521, 8743), nodes: nodes(node("y = Conv x w", front)),
			initializers: tensors{"w": floats(dims{1, 1, 2, 1, 2}, 1, 10, 100, 1000)}},
		"3-D Conv by an input": {x: x, y: floats(dims{1, 1, 1, 1, 1}, 204), nodes: nodes(node("y = Conv x x"))},
		"3-D ConvTranspose": {x: x, y: floats(dims{1, 1, 5, 2, 2}, 1, 2, 3, 4, 10, 20, 30, 40, 5, 6, 7, 8, 50, 60, 70, 80, 0, 0, 0, 0),
			nodes:        nodes(node("y = ConvTranspose x w", intsAttr("strides", 2, 1, 1), intsAttr("output_padding", 1, 0, 0))),
			initializers: tensors{"w": floats(dims{1, 1, 2, 1, 1}, 1, 10)}},
		"3-D ConvTranspose by an input": {x: x, y: floats(dims{1, 1, 1, 1, 1}, 120), nodes: nodes(node("y = ConvTranspose x x", intsAttr("pads", 1, 1, 1, 1, 1, 1)))},
		"3-D AveragePool":               {x: x, y: floats(dims{1, 1, 2, 2, 1}, 1.5, 3.5, 3.5, 5.5), nodes: nodes(node("y = AveragePool x", intsAttr("kernel_shape", 2, 1, 2), front))},
		"3-D AveragePool of padding": {x: x, y: floats(dims{1, 1, 2, 2, 1}, 0.75, 1.75, 3.5, 5.5),
			nodes: nodes(node("y = AveragePool x", intsAttr("kernel_shape", 2, 1, 2), front, intAttr("count_include_pad", 1)))},
		"3-D MaxPool indices by column": {x: x, y: graph.TensorOf([]int64{3, 7}, 1, 1, 1, 1, 2),
			nodes: nodes(node("p y = MaxPool x", intsAttr("kernel_shape", 2, 2, 1), intAttr("storage_order", 1)))},
		"trilinear Resize": {x: x, y: floats(dims{1, 1, 3, 2, 3}, 1, 1.5, 2, 3, 3.5, 4, 3, 3.5, 4, 5, 5.5, 6, 5, 5.5, 6, 7, 7.5, 8),
			nodes:        nodes(node("y = Resize x none scales", stringAttr("mode", "linear"), stringAttr("coordinate_transformation_mode", "align_corners"))),
			initializers: tensors{"none": floats(dims{0}), "scales": vector(1, 1, 1.5, 1, 1.5)}},
	}
	maps.Copy(operatorCases, cases)
	maps.Copy(compiledCases, cases)
}
