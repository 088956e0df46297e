package graph

import (
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/extent"
)

// A Range is what one open dimension of a graph's inputs may be: a multiple of Step, from Min to Max.
type Range struct {
	Name           string
	Min, Max, Step int
}

// Extent returns the open extent that stands for the dimension.
func (r Range) Extent() int { return extent.Symbol{Name: r.Name, Step: r.Step}.Extent() }

// String returns r as in seq=5:128.
func (r Range) String() string {
	return r.Name + "=" + formats.ShapeRange{Min: formats.Shape{r.Min}, Max: formats.Shape{r.Max}}.String()
}

// ShapesAt returns the shapes of the inputs when each of g's Ranges is at the extent that pick returns for it.
func (g *Graph) ShapesAt(pick func(Range) int) (shapes []formats.Shape) {
	values := extent.Values{}
	for _, r := range g.Ranges {
		values[r.Name] = pick(r)
	}
	for _, port := range g.Inputs {
		shapes = append(shapes, slices.Clone(port.Value.Bound(values.Of).Shape))
	}
	return shapes
}

// ShapeRanges returns the least and the greatest shape of each input.
func (g *Graph) ShapeRanges() (ranges []formats.ShapeRange) {
	greatest := g.ShapesAt(func(r Range) int { return r.Max })
	for i, least := range g.ShapesAt(func(r Range) int { return r.Min }) {
		ranges = append(ranges, formats.ShapeRange{Min: least, Max: greatest[i]})
	}
	return ranges
}

// ClassFor returns the first of g's Classes whose ranges hold those shapes of the inputs, or else g.
func (g *Graph) ClassFor(shapes ...formats.Shape) *Graph {
	for _, class := range g.Classes {
		if slices.EqualFunc(class.Inputs, shapes, func(input Port, shape formats.Shape) bool { return class.checkRanges(input, shape) == nil }) {
			return class
		}
	}
	return g
}

// checkRanges refuses an extent that is not one of its dimension's.
func (g *Graph) checkRanges(input Port, shape formats.Shape) error {
	for _, r := range g.Ranges {
		open := r.Extent()
		for axis, given := range shape[:min(len(shape), len(input.Value.Shape))] {
			switch {
			case input.Value.Shape[axis] != open:
			case given < r.Min || given > r.Max:
				return InputErrorf(input.Name, "input %q cannot be %v: %s is from %d to %d", input.Name, shape, r.Name, r.Min, r.Max)
			case given%r.Step != 0:
				below := given - given%r.Step
				return InputErrorf(input.Name, "input %q cannot be %v: %s is a multiple of %d, such as %d or %d", input.Name, shape, r.Name, r.Step, below, below+r.Step)
			}
		}
	}
	return nil
}

// verifyRanges checks that a graph with Ranges has one for each open dimension, and that its classes have the same ports.
func (g *Graph) verifyRanges() error {
	var open []int
	for _, port := range g.Inputs {
		open = append(open, port.Value.Shape...)
	}
	open = slices.DeleteFunc(open, func(e int) bool { return !extent.IsOpen(e) || g.Ranges == nil })
	for i, r := range g.Ranges {
		if !extent.IsName(r.Name) || r.Step < 1 || r.Min < 1 || r.Min > r.Max || r.Min%r.Step != 0 || r.Max%r.Step != 0 {
			return fmt.Errorf("dimension %q needs an identifier, and ends in order that are positive multiples of its step", r.Name)
		}
		if !slices.Contains(open, r.Extent()) || slices.ContainsFunc(g.Ranges[:i], func(other Range) bool { return other.Name == r.Name }) {
			return fmt.Errorf("dimension %q is given twice, or no input has it", r.Name)
		}
		open = slices.DeleteFunc(open, func(e int) bool { return e == r.Extent() })
	}
	if len(open) > 0 {
		return fmt.Errorf("an input has the extent %s, which is no dimension's", extent.String(open[0]))
	}
	alike := func(a, b Port) bool {
		return a.Name == b.Name && a.Value.Encoding == b.Value.Encoding && a.Value.Shape.Equal(b.Value.Shape)
	}
	for i, class := range g.Classes {
		if err := class.Verify(); err != nil {
			return fmt.Errorf("class %d: %w", i, err)
		}
		if class.Ranges == nil || class.Classes != nil || !slices.EqualFunc(class.Inputs, g.Inputs, alike) || !slices.EqualFunc(class.Outputs, g.Outputs, alike) {
			return fmt.Errorf("class %d needs ranges, the graph's own inputs and outputs, and no classes", i)
		}
	}
	return nil
}
