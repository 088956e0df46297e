package ports

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/extent"
)

// Limits holds the shapes that inputs may have.
type Limits struct {
	// ByInput lacks an input that nothing limits.
	ByInput map[string]formats.ShapeRange
	// dimensions holds the names that have been given a range, and so mean one extent wherever they are.
	dimensions map[string]bool
}

// NewLimits returns what a saved plan's ranges and those asked for have in common. Names are as in SortShapes.
func NewLimits(required, optional []Input, asked ...map[string]formats.ShapeRange) (Limits, error) {
	l := Limits{map[string]formats.ShapeRange{}, map[string]bool{}}
	inputs := slices.Concat(required, optional)
	for _, in := range inputs {
		if in.Saved.Min != nil {
			l.ByInput[in.Name] = in.Saved
			for _, name := range in.Names {
				l.dimensions[name] = name != ""
			}
		}
	}
	for _, ranges := range asked {
		for _, name := range slices.Sorted(maps.Keys(ranges)) {
			if err := l.add(name, ranges[name], required, optional); err != nil {
				return l, err
			}
		}
	}
	return l, nil
}

func (l Limits) add(name string, r formats.ShapeRange, required, optional []Input) error {
	if err := r.Validate(); err != nil {
		return fmt.Errorf("the shape of %q: %w", name, err)
	}
	shapes, extents, err := SortShapes(map[string]formats.Shape{name: r.Max}, required, optional)
	if err != nil {
		return err
	}
	l.dimensions[name] = l.dimensions[name] || len(extents) > 0
	for i, in := range slices.Concat(required, optional) {
		if _, whole := shapes[in.Name]; whole {
			err = l.narrow(in, r)
		} else if len(extents) > 0 && slices.Contains(in.Names, name) && i < len(required) {
			unlimited := Input{Shape: slices.Repeat(formats.Shape{Open}, len(in.Shape)), Names: in.Names}
			err = l.narrow(in, formats.ShapeRange{Min: unlimited.with(map[string]int{name: r.Min[0]}).Shape, Max: unlimited.with(extents).Shape})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// narrow leaves in only those of its shapes that r has too.
func (l Limits) narrow(in Input, r formats.ShapeRange) error {
	own, limited := l.ByInput[in.Name]
	if !limited && in.Shape == nil {
		own = r
	} else if !limited {
		own = formats.ShapeRange{Min: in.Shape, Max: in.Shape}
	}
	unfit := graph.InputErrorf(in.Name, "input %q is %v, so it cannot be %v", in.Name, own, r)
	if len(own.Min) != len(r.Min) {
		return unfit
	}
	both := formats.ShapeRange{Min: slices.Clone(own.Min), Max: slices.Clone(own.Max)}
	for axis, most := range r.Max {
		if most == Open {
			continue
		}
		if own.Max[axis] != Open {
			most = min(most, own.Max[axis])
		}
		both.Min[axis], both.Max[axis] = max(own.Min[axis], r.Min[axis]), most
		isFixed := in.Shape != nil && in.Shape[axis] != Open
		if both.Min[axis] > most || isFixed && r.Min[axis] != r.Max[axis] {
			return unfit
		}
	}
	l.ByInput[in.Name] = both
	return nil
}

// Apply gives r a shape for each input that is limited. An extent that r fixes must be within the limits, and any other
// with a range becomes a symbol.
func (l Limits) Apply(r *Request, inputs []Input) error {
	fixed := map[string]int{}
	for _, in := range inputs {
		for axis, e := range r.shapeOf(in) {
			fixed[in.name(axis)] = e
		}
	}
	r.Ranges = map[int]graph.Range{}
	for _, in := range inputs {
		limit, limited := l.ByInput[in.Name]
		if !limited && r.Constants[in.Name] != nil && in.Saved.Min != nil {
			limit = in.Saved
		} else if !limited {
			continue
		}
		shape := r.shapeOf(in)
		if shape == nil {
			shape = l.shapeWithin(r, in, fixed)
			r.Shapes[in.Name] = shape
			if slices.Contains(shape, Open) {
				return advise([]Input{{Name: in.Name, Shape: numbers(shape, limit), Names: in.Names}})
			}
		}
		if !limit.Contains(numbers(shape, limit)) {
			return graph.InputErrorf(in.Name, "input %q is %v, so it cannot be %v", in.Name, limit, shape)
		}
	}
	return nil
}

func (r *Request) shapeOf(in Input) formats.Shape {
	if r.Constants[in.Name] != nil {
		return r.Constants[in.Name].Shape
	}
	return r.Shapes[in.Name]
}

// numbers returns a shape with each open extent at its limit.
func numbers(shape formats.Shape, limit formats.ShapeRange) formats.Shape {
	shape = slices.Clone(shape)
	for axis := range min(len(shape), len(limit.Max)) {
		if extent.IsOpen(shape[axis]) {
			shape[axis] = limit.Max[axis]
		}
	}
	return shape
}

// shapeWithin returns the shape of an input that is given none. Fixed holds what other inputs make of named dimensions.
func (l Limits) shapeWithin(r *Request, in Input, fixed map[string]int) formats.Shape {
	limit := l.ByInput[in.Name]
	shape := slices.Clone(limit.Min)
	for axis, least := range limit.Min {
		name := in.name(axis)
		// Some files use one name for all that is open.
		trusted := l.dimensions[name] || name != "" && slices.Index(in.Names, name) == axis && !slices.Contains(in.Names[axis+1:], name)
		asked, isAsked := r.Extents[name]
		other, isFixed := fixed[name]
		switch {
		case isAsked:
			shape[axis] = asked
		case isFixed && trusted && (least == Open || least < limit.Max[axis]):
			shape[axis] = other
		case least == Open && axis == 0:
			shape[axis] = 1
		case least < limit.Max[axis]:
			own := graph.Range{Name: name, Min: least, Max: limit.Max[axis], Step: 1}
			if !trusted || !extent.IsName(name) {
				own.Name = extent.NameOfAxis(in.Name, axis)
				if l.dimensions[name] {
					own.Name = extent.NameOfAxis(name, 0)
				}
			}
			for cmp.Or(r.Ranges[own.Extent()], own) != own {
				own.Name += "_"
			}
			shape[axis], r.Ranges[own.Extent()] = own.Extent(), own
		}
	}
	return shape
}

// Cover gives g the Ranges that r asks for, in the symbols that g has kept, and checks that it takes both their ends.
// If those are a saved plan's own, that keeps its classes.
func (r *Request) Cover(g *graph.Graph) error {
	if len(r.Ranges) == 0 {
		return nil
	}
	var ranges []graph.Range
	for _, port := range g.Inputs {
		for axis, given := range r.Shapes[port.Name] {
			asked, isRange := r.Ranges[given]
			if !isRange {
				asked = graph.Range{Min: given, Max: given}
			}
			for _, s := range extent.Symbols(port.Value.Shape[axis]) {
				at := slices.IndexFunc(ranges, func(r graph.Range) bool { return r.Name == s.Name })
				if at < 0 {
					at, ranges = len(ranges), append(ranges, graph.Range{Name: s.Name, Max: asked.Max, Step: s.Step})
				}
				own := &ranges[at]
				own.Min, own.Max = max(own.Min, extent.CeilDiv(asked.Min, s.Step)*s.Step), min(own.Max, asked.Max/s.Step*s.Step)
				if own.Min > own.Max {
					return graph.InputErrorf(port.Name, "input %q: nothing from %d to %d suits %s, which is a multiple of %d and the same in every input",
						port.Name, asked.Min, asked.Max, s.Name, s.Step)
				}
			}
		}
	}
	slices.SortFunc(ranges, func(a, b graph.Range) int { return strings.Compare(a.Name, b.Name) })
	if slices.Equal(ranges, g.Ranges) {
		return nil
	}
	g.Ranges, g.Classes = ranges, nil
	return r.checkEnds(g)
}

// checkEnds names the nearest shapes that g takes, on the way from an end that it does not to the other.
func (r *Request) checkEnds(g *graph.Graph) error {
	const steps = 1 << 30
	shapesAt := func(step int) []formats.Shape {
		return g.ShapesAt(func(r graph.Range) int { return r.Min + int(int64(r.Max-r.Min)*int64(step)/steps)/r.Step*r.Step })
	}
	try := func(step int) error {
		bound, err := g.Bind(shapesAt(step)...)
		if fixed, ok := errors.AsType[*extent.FixedError](err); ok {
			return fixed.Err
		} else if err != nil {
			return err
		}
		budget := *r.Budget
		return cmp.Or(bound.Verify(), budget.AffordRun(bound))
	}
	for _, end := range []int{0, steps} {
		err := try(end)
		if err == nil {
			continue
		}
		at := slices.IndexFunc(g.Inputs, func(p graph.Port) bool { return p.Value.Shape.IsOpen() })
		name, nearest := g.Inputs[at].Name, ""
		good := slices.IndexFunc([]int{0, steps / 2, steps}, func(step int) bool { return try(step) == nil }) * (steps / 2)
		if good >= 0 {
			for bad := end; max(good-bad, bad-good) > 1; {
				middle := good + (bad-good)/2
				if try(middle) == nil {
					good = middle
				} else {
					bad = middle
				}
			}
			nearest = fmt.Sprintf(": the nearest that the model takes with its dimensions open is %v", shapesAt(good)[at])
		}
		return graph.InputErrorf(name, "the range of input %q cannot reach %v%s (%w)", name, shapesAt(end)[at], nearest, err)
	}
	return nil
}
