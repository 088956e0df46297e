package ports

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/suggest"
	"github.com/layoutopt/layoutopt/internal/base/words"
)

// SortShapes tells the shapes of inputs from the extents of named dimensions, and gives one with
// no name to the only input that is required.
func SortShapes(asked map[string]formats.Shape, required, optional []Input) (shapes map[string]formats.Shape, extents map[string]int, err error) {
	var inputs, dimensions []string
	for _, in := range slices.Concat(required, optional) {
		inputs = append(inputs, in.Name)
		dimensions = append(dimensions, in.Names...)
	}
	dimensions = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(dimensions))), func(name string) bool { return name == "" })
	shapes, extents = map[string]formats.Shape{}, map[string]int{}
	for _, name := range slices.Sorted(maps.Keys(asked)) {
		shape := asked[name]
		switch {
		case slices.Contains(inputs, name):
			shapes[name] = shape
		case name == "" && len(required) != 1:
			return nil, nil, fmt.Errorf("the model has %s, so the shape %v needs a name: one of %q", words.Plural(len(required), "input"), shape, inputs)
		case name == "":
			shapes[required[0].Name] = shape
		case len(dimensions) == 0:
			return nil, nil, suggest.Unknown("input", name, inputs)
		case !slices.Contains(dimensions, name):
			return nil, nil, suggest.Unknown("input or dimension", name, append(inputs, dimensions...))
		case len(shape) != 1 || shape[0] < 0:
			return nil, nil, fmt.Errorf("dimension %q takes one extent of 0 or more, not %v", name, shape)
		default:
			extents[name] = shape[0]
		}
	}
	return shapes, extents, nil
}

// Resolve returns the shape that each input takes: the one asked for, or else its own. A named
// dimension of that has the extent asked for it, or the one that it has in another input, and an
// open batch is 1. One error lists all that then remains open.
func (r Request) Resolve(inputs []Input) ([]formats.Shape, error) {
	extents := map[string]int{}
	unsure := map[string]bool{"": true} // some files use one name for all that is open
	for _, in := range inputs {
		for axis, extent := range r.Shapes[in.Name] {
			name := in.name(axis)
			earlier, seen := extents[name]
			extents[name], unsure[name] = extent, unsure[name] || seen && earlier != extent
		}
	}
	maps.DeleteFunc(extents, func(name string, _ int) bool { return unsure[name] })
	maps.Copy(extents, r.Extents)
	shapes := make([]formats.Shape, len(inputs))
	var unfixed []Input
	for i, in := range inputs {
		shape, asked := r.Shapes[in.Name]
		shape = slices.Clone(shape)
		if !asked {
			shape = in.with(extents).Shape
		}
		if !asked && len(shape) > 0 && shape[0] == Open {
			shape[0] = 1
		}
		if !asked && (shape == nil || slices.Contains(shape, Open)) {
			unfixed = append(unfixed, in.with(extents))
		} else if err := in.with(r.Extents).check(shape); err != nil {
			return nil, err
		}
		shapes[i] = shape
	}
	if unfixed != nil {
		return nil, advise(unfixed)
	}
	return shapes, nil
}

func (in Input) name(axis int) string {
	if axis >= len(in.Names) {
		return ""
	}
	return in.Names[axis]
}

// with returns in with some of its named dimensions fixed.
func (in Input) with(extents map[string]int) Input {
	in.Shape = slices.Clone(in.Shape)
	for axis := range in.Shape {
		if extent, ok := extents[in.name(axis)]; ok {
			in.Shape[axis] = extent
		}
	}
	return in
}

func (in Input) check(shape formats.Shape) error {
	if in.Shape != nil && !in.fits(shape) {
		return graph.InputErrorf(in.Name, "input %q is %s, so it cannot be %v%s", in.Name, describe(in.Shape), shape, suggest.Axes(shape, in.fits))
	}
	if err := shape.Validate(); err != nil {
		return graph.InputErrorf(in.Name, "input %q: %w", in.Name, err)
	}
	return nil
}

func (in Input) fits(shape formats.Shape) bool {
	return slices.EqualFunc(shape, in.Shape, func(extent, want int) bool { return want == Open || extent == want })
}

func describe(shape formats.Shape) string { return strings.ReplaceAll(shape.String(), "-1", "?") }

// advise describes inputs that are still open, with settings that would fix them all.
// Where there are several, it names dimensions, since they mostly share those.
func advise(unfixed []Input) error {
	var causes, options, flags []string
	set := func(name string, example formats.Shape) {
		setting := suggest.Shape(name, example)
		if !slices.Contains(flags, setting.Flag) {
			options, flags = append(options, setting.Option), append(flags, setting.Flag)
		}
	}
	remedy := "fix its open dimensions"
	for _, in := range unfixed {
		cause, example := "is "+describe(in.Shape), slices.Clone(in.Shape)
		if in.Shape == nil {
			cause, remedy, example = "has no shape", "give it one", formats.Shape{1, 3, Open, Open}
		}
		causes = append(causes, "input "+strconv.Quote(in.Name)+" "+cause)
		typical := 128
		if len(example) == 4 {
			typical = 224
		}
		var names []string
		for axis, extent := range example {
			if extent == Open && axis == 0 {
				example[axis] = 1
			} else if extent == Open {
				example[axis], names = typical, append(names, in.name(axis))
			}
		}
		// A name that a shell would take apart is no help.
		if len(unfixed) == 1 || slices.ContainsFunc(names, func(name string) bool { return name == "" || strings.ContainsAny(name, " ()*") }) {
			set(in.Name, example)
			continue
		}
		for _, name := range names {
			set(name, formats.Shape{typical})
		}
	}
	if len(unfixed) > 1 {
		remedy = "fix their open dimensions"
	}
	return &suggest.AdviceError{
		Cause:   strings.Join(causes, ", ") + ": " + remedy + ", as in ",
		Setting: suggest.Setting{Option: strings.Join(options, ", "), Flag: strings.Join(flags, " ")},
	}
}
