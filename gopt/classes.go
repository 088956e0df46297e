package gopt

import (
	"errors"
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/internal/extent"
)

// MaxClasses is the most size classes that a graph's ranges may touch.
const MaxClasses = 64

// A Class is the plan for the sizes at which each open dimension is between the same two powers of 4.
type Class struct {
	// Plan has its extents open, and the class's own Ranges.
	Plan *graph.Graph
	// Typical holds the shapes of the inputs that it was priced and proved at.
	Typical []formats.Shape
	// Result has the figures at those shapes, and its Graph is Plan bound to them.
	*Result
}

// OptimizeClasses is what [Optimize] does for a graph with Ranges, for a caller whose options differ from class to class.
// It calls optimize once for each, which must plan g with those shapes as [Options.Typical].
func OptimizeClasses(g *graph.Graph, optimize func(typical []formats.Shape) (*Result, error)) (_ *Result, err error) {
	defer panics.Catch(&err)
	classes, err := classesOf(g)
	if err != nil {
		return nil, err
	}
	var notices []string
	for i := range classes {
		class := &classes[i]
		if class.Result, err = optimize(class.Typical); err != nil {
			return nil, fmt.Errorf("for %v: %w", class.Plan.Ranges, err)
		}
		class.Graph.Ranges, class.Plan, class.open = class.Plan.Ranges, class.Graph, class.Graph
		if class.Graph, err = class.Plan.Bind(class.Typical...); err != nil {
			return nil, err
		}
		for _, notice := range class.Notices {
			notices = including(notices, notice)
		}
	}
	largest := classes[len(classes)-1]
	whole := *largest.Result
	whole.Graph, whole.Classes, whole.Notices = largest.Plan.Clone(), classes, notices
	whole.Graph.Ranges = slices.Clone(g.Ranges)
	for _, class := range classes[:len(classes)-1] {
		whole.Graph.Classes = append(whole.Graph.Classes, class.Plan)
	}
	return &whole, nil
}

// classesOf returns those that g's ranges touch, the largest last. The Plan of each has no more than inputs and ranges.
func classesOf(g *graph.Graph) (classes []Class, err error) {
	if err := g.Verify(); err != nil {
		return nil, err
	}
	all := [][]graph.Range{nil}
	for _, whole := range g.Ranges {
		var longer [][]graph.Range
		for _, earlier := range all {
			for part := whole; part.Min <= whole.Max; part.Min = part.Max + whole.Step {
				part.Max = endOfClass(whole, part.Min)
				longer = append(longer, append(slices.Clone(earlier), part))
			}
		}
		all = longer
		if len(all) > MaxClasses {
			return nil, fmt.Errorf("the ranges %v touch more than the limit of %d size classes: a dimension has one for each power of 4 "+
				"in its range, and their numbers multiply, so narrow or fix one", g.Ranges, MaxClasses)
		}
	}
	for _, ranges := range all {
		class := Class{Plan: &graph.Graph{Inputs: g.Inputs, Ranges: ranges}}
		for _, pick := range []func(graph.Range) int{middleOf, func(r graph.Range) int { return r.Max }, func(r graph.Range) int { return r.Min }} {
			class.Typical = class.Plan.ShapesAt(pick)
			if _, err = g.Bind(class.Typical...); err == nil {
				classes = append(classes, class)
				break
			}
		}
	}
	if len(classes) == 0 {
		return nil, errors.Join(errors.New("the graph takes no size within its ranges"), err)
	}
	return classes, nil
}

// endOfClass returns the greatest extent of a range that is in the same class as e.
func endOfClass(r graph.Range, e int) int {
	least, _ := extent.Class(e)
	return int(min(4*int64(least)-1, int64(r.Max))) / r.Step * r.Step
}

// largestShapes returns the inputs at which j's plan holds the most memory: the end of its class, if there are ranges.
func (j *job) largestShapes() []formats.Shape {
	if j.given.Ranges == nil {
		return j.Typical
	}
	return j.given.ShapesAt(func(r graph.Range) int { return endOfClass(r, j.typical(r.Extent())) })
}

// middleOf returns the extent of a class's range that is nearest to the middle of the whole class.
func middleOf(r graph.Range) int {
	_, middle := extent.Class(r.Min)
	return min(max(extent.CeilDiv(middle, r.Step)*r.Step, r.Min), r.Max)
}
