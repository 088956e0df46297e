package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/notice"
	"github.com/layoutopt/layoutopt/internal/extent"
	"github.com/layoutopt/layoutopt/model"
)

// adviseSizes blames the inputs for the error of an import if the model takes other sizes, and names the nearest.
func (r *request) adviseSizes(err error) error {
	if _, known := errors.AsType[*graph.InputError](err); known || errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	g, given, nearest := NearestSizes(r.model, r.modelOptions())
	if len(nearest) == 0 {
		return err
	}
	at := 0
	for given[at].Equal(nearest[0][at]) {
		at++
	}
	var sizes []string
	for _, shapes := range nearest {
		if !shapes[at].Equal(given[at]) {
			sizes = append(sizes, shapes[at].String())
		}
	}
	if files := r.model.Files(); len(files) > 0 && strings.HasPrefix(err.Error(), files[0]) && errors.Unwrap(err) != nil {
		err = errors.Unwrap(err) // a server may show this to its client
	}
	name := g.Inputs[at].Name
	return &graph.InputError{Input: name, Err: fmt.Errorf("input %q cannot be %v: the nearest that the model takes is %s (%w)", name, given[at], strings.Join(sizes, " or "), err)}
}

// NearestSizes returns the model's graph with its dimensions open, and the shapes that o gives its inputs. If the
// graph cannot take those, it also returns the nearest that it can, smaller and larger.
func NearestSizes(m *model.Model, o model.Options) (g *graph.Graph, given []formats.Shape, nearest [][]formats.Shape) {
	asked := maps.Clone(o.Shapes)
	if inputs := m.Inputs(); len(inputs) == 1 && asked[""] != nil {
		asked = map[string]formats.Shape{inputs[0].Name: asked[""]}
	}
	names := slices.Sorted(maps.Keys(asked))
	for _, name := range names {
		given = append(given, asked[name])
	}
	form, _ := formOf(m.Inputs(), names, given, 1)
	if slices.ContainsFunc(given, formats.Shape.IsOpen) || !slices.ContainsFunc(form, formats.Shape.IsOpen) {
		return nil, nil, nil
	}
	o.Shapes, o.Logger, o.Folded = map[string]formats.Shape{}, notice.Discard, nil
	for i, name := range names {
		o.Shapes[name] = form[i]
		if len(form[i]) > 1 && given[i][0] == 1 { // a batch of one, as many models need
			form[i][0] = 1
		}
	}
	g, err := caught(context.Background(), func(context.Context) (*graph.Graph, error) { return m.Graph(o) })
	if err != nil {
		return nil, nil, nil
	}
	given = nil
	values := extent.Values{}
	for _, port := range g.Inputs {
		shape, ok := asked[port.Name]
		if !ok {
			shape = port.Value.Shape
		}
		for axis, e := range port.Value.Shape {
			for _, s := range extent.Symbols(e) {
				values[s.Name] = shape[axis]
			}
		}
		given = append(given, shape)
	}
	if takes(g, given) {
		return g, given, nil
	}
	for _, up := range []bool{false, true} {
		shapes := search(g, values, up)
		if shapes != nil && !slices.ContainsFunc(nearest, func(s []formats.Shape) bool { return slices.EqualFunc(s, shapes, formats.Shape.Equal) }) {
			nearest = append(nearest, shapes)
		}
	}
	return g, given, nearest
}

func takes(g *graph.Graph, shapes []formats.Shape) bool {
	bound, err := g.Bind(shapes...)
	return err == nil && bound.Verify() == nil
}

// search returns the nearest shapes in one direction that g takes, or nil. It rounds each symbol to its step.
// If that is not enough, it finds the bound that the extents must all be within.
func search(g *graph.Graph, values extent.Values, up bool) []formats.Shape {
	within := func(bound int) []formats.Shape {
		return shapesAt(g, func(s extent.Symbol) int {
			if up {
				return extent.CeilDiv(max(values[s.Name], bound), s.Step) * s.Step
			}
			return max(min(values[s.Name], bound)/s.Step, 1) * s.Step
		})
	}
	const farthest = 1 << 20
	bad, good := slices.Max(append(slices.Collect(maps.Values(values)), 1)), 0
	if up {
		bad = 1
	}
	for next := bad; good == 0; {
		switch {
		case next < 1 || up && next > farthest:
			return nil
		case takes(g, within(next)):
			good = next
		case up:
			bad, next = next, 2*next
		default:
			bad, next = next, next/2
		}
	}
	for max(good-bad, bad-good) > 1 {
		middle := (good + bad) / 2
		if takes(g, within(middle)) {
			good = middle
		} else {
			bad = middle
		}
	}
	return within(good)
}
