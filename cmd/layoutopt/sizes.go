package main

// What size a command runs at when its flags and its inputs leave a choice.

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/engine"
)

// takeLargestShapes fixes the dimensions that have ranges, for inputs that are to be made up.
func (j *job) takeLargestShapes() error {
	if !j.hasRanges() {
		return nil
	}
	g, err := j.model.Graph(j.modelOptions())
	if err != nil {
		return err
	}
	for i, shapes := range g.ShapeRanges() {
		port := g.Inputs[i]
		if port.Value.Shape.IsOpen() {
			j.shapes[port.Name] = shapes.Max
			notify(j.cmd, fmt.Sprintf("input %q is %v, so its noise is %v", port.Name, shapes, shapes.Max))
		}
	}
	return nil
}

// scaledWithin returns the shape of a batch of pictures within a limit, in their own proportions if it can.
func scaledWithin(shape formats.Shape, limit formats.ShapeRange) formats.Shape {
	var sides []int
	for axis := max(len(shape)-3, 0); axis < len(shape) && len(shape) == len(limit.Min); axis++ {
		if limit.Min[axis] < limit.Max[axis] {
			sides = append(sides, axis)
		}
	}
	up, down := 1.0, math.Inf(1)
	for _, axis := range sides {
		up, down = max(up, float64(limit.Min[axis])/float64(shape[axis])), min(down, float64(limit.Max[axis])/float64(shape[axis]))
	}
	shape = slices.Clone(shape)
	for _, axis := range sides {
		shape[axis] = min(max(int(math.Round(float64(shape[axis])*min(up, down))), limit.Min[axis]), limit.Max[axis])
	}
	return shape
}

// fitPictures moves the inputs that take their shapes from pictures, which had those of their own,
// to the nearest that the model takes.
func (j *job) fitPictures(own map[string]formats.Shape) {
	if len(own) == 0 {
		return
	}
	if _, err := j.model.Graph(j.modelOptions()); err != nil {
		g, given, nearest := engine.NearestSizes(j.model, j.modelOptions())
		least := math.MaxInt
		for _, shapes := range nearest {
			distance, moved := 0, maps.Clone(j.shapes)
			for i, port := range g.Inputs {
				if own[port.Name] != nil {
					moved[port.Name] = shapes[i]
					distance += max(shapes[i].Size()-given[i].Size(), given[i].Size()-shapes[i].Size())
				}
			}
			o := j.modelOptions()
			o.Shapes = moved
			if _, err := j.model.Limits(o); err == nil && distance < least {
				least, j.shapes = distance, moved
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(own)) {
		if !own[name].Equal(j.shapes[name]) {
			notify(j.cmd, fmt.Sprintf("input %q cannot be %v, so the picture is resized to %v, the nearest that it can", name, own[name], j.shapes[name]))
		}
	}
}
