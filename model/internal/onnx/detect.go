package onnx

import (
	"math"

	"github.com/layoutopt/layoutopt/opr"
)

// optionalNumber returns the one element of input i, unless that is left out or empty.
func (c *call) optionalNumber(i int, otherwise float64) float64 {
	if c.hasElements(i) {
		return c.number(c.input(i))
	}
	return otherwise
}

func nonMaxSuppression(c *call) *value {
	return c.evaluate(opr.NonMaxSuppression{
		MaxPerClass: int(min(max(c.optionalNumber(2, 0), 0), math.MaxInt32)),
		MaxOverlap:  float32(c.optionalNumber(3, 0)),
		MinScore:    float32(c.optionalNumber(4, 0)),
		AnyScore:    !c.hasElements(4),
		Centered:    c.flag("center_point_box"),
	}, c.input(0), c.input(1))
}

func roiAlign(c *call) *value {
	coordinates := "half_pixel"
	if c.model.opset < 16 {
		coordinates = "output_half_pixel"
	}
	return c.apply(opr.RoiAlign{
		Mode:         choice(c.node, "mode", "avg", map[string]opr.PoolMode{"avg": opr.AveragePool, "max": opr.MaxPool}),
		Size:         [2]int{c.intAttr("output_height", 1), c.intAttr("output_width", 1)},
		SpatialScale: c.floatAttr("spatial_scale", 1),
		Points:       max(c.intAttr("sampling_ratio", 0), 0),
		HalfPixel:    choice(c.node, "coordinate_transformation_mode", coordinates, map[string]bool{"half_pixel": true, "output_half_pixel": false}),
	}, c.input(0), c.input(1), c.input(2))
}
