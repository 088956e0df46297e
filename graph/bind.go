package graph

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/internal/extent"
)

// A Table is an Op with no inputs whose result follows from open extents. Binding puts what it returns in its place.
type Table interface {
	// Bound is called once the attributes are numbers.
	Bound() Op
}

// IsOpen reports whether an input has an open extent.
func (g *Graph) IsOpen() bool {
	return slices.ContainsFunc(g.Inputs, func(p Port) bool { return p.Value.Shape.IsOpen() })
}

// Bind returns a copy of g for inputs of those shapes, one for each, in which every open extent is
// a number. It keeps the plan, which is that of the shapes' class. It refuses shapes that g was not made for,
// or that leave a tensor empty.
func (g *Graph) Bind(shapes ...formats.Shape) (_ *Graph, err error) {
	defer panics.Catch(&err)
	g = g.ClassFor(shapes...)
	of, err := g.Extents(shapes...)
	if err != nil {
		return nil, err
	}
	bound := g.Clone()
	bound.Conditions, bound.Ranges = nil, nil
	for i, port := range bound.Inputs {
		port.Value.Shape = slices.Clone(shapes[i])
	}
	for _, n := range bound.Nodes {
		for _, v := range n.Outputs {
			open := v.Shape
			if !open.IsOpen() {
				continue
			}
			v.Type = v.Bound(of)
			for axis, e := range open {
				if extent.IsOpen(e) && v.Shape[axis] < 1 {
					return nil, &extent.FixedError{Extents: []int{e}, Err: n.Errorf("axis %d would have %d elements", axis, of(e))}
				}
			}
			if err := v.Validate(); err != nil {
				return nil, n.Errorf("%w", err)
			}
		}
		n.Op = BindOp(n.Op, of)
	}
	return bound, nil
}

// Extents returns a function that gives the number that any of g's extents comes to, for inputs of those
// shapes. It refuses shapes that g was not made for. The function is not safe for concurrent use.
func (g *Graph) Extents(shapes ...formats.Shape) (_ func(int) int, err error) {
	defer panics.Catch(&err)
	values, err := g.symbolValues(shapes)
	if err != nil {
		return nil, err
	}
	for _, e := range g.Conditions {
		if values.Of(e) < 0 {
			return nil, &extent.FixedError{Extents: []int{e}, Err: extent.ConditionError(e)}
		}
	}
	known := map[int]int{}
	return func(e int) int {
		if !extent.IsOpen(e) {
			return e
		}
		if _, ok := known[e]; !ok {
			known[e] = values.Of(e)
		}
		return known[e]
	}, nil
}

// Bound returns t with each open extent replaced by what of returns for it.
func (t Type) Bound(of func(int) int) Type {
	if t.Shape.IsOpen() {
		t.Shape = slices.Clone(t.Shape)
		for axis, e := range t.Shape {
			t.Shape[axis] = of(e)
		}
	}
	return t
}

// symbolValues matches the inputs' shapes, whose open extents are plain symbols.
func (g *Graph) symbolValues(shapes []formats.Shape) (extent.Values, error) {
	if len(shapes) != len(g.Inputs) {
		return nil, fmt.Errorf("got %d shapes, want one for each of %d inputs", len(shapes), len(g.Inputs))
	}
	values := extent.Values{}
	for i, port := range g.Inputs {
		want := port.Value.Shape
		unfit := func() error { return fmt.Errorf("input %q is %v, want %v", port.Name, shapes[i], want) }
		if len(want) != len(shapes[i]) || shapes[i].Validate() != nil || shapes[i].IsOpen() {
			return nil, unfit()
		}
		if err := g.checkRanges(port, shapes[i]); err != nil {
			return nil, err
		}
		for axis, e := range want {
			given := shapes[i][axis]
			for _, s := range extent.Symbols(e) {
				if values[s.Name] == 0 {
					values[s.Name] = given
				}
			}
			if values.Of(e) != given && !extent.IsOpen(e) {
				return nil, unfit()
			} else if values.Of(e) != given || extent.IsOpen(e) && given == 0 {
				return nil, &extent.FixedError{Extents: []int{e}, Err: unfit()}
			}
		}
	}
	return values, nil
}

// OpenExtents returns those among the attributes of op.
func OpenExtents(op Op) (extents []int) {
	mapOpen(op, func(e int) int {
		extents = append(extents, e)
		return e
	})
	return extents
}

// BindOp returns op with each open extent among its attributes replaced by what of returns for it.
// Attributes are the exported ints of a struct, and those of the structs, arrays and slices within it.
func BindOp(op Op, of func(int) int) Op {
	op = mapOpen(op, of)
	if table, ok := op.(Table); ok {
		return table.Bound()
	}
	return op
}

func mapOpen(op Op, of func(int) int) Op {
	v := reflect.ValueOf(op)
	if hasOpen(v) {
		copied := reflect.New(v.Type()).Elem()
		copied.Set(v)
		replaceOpen(copied, of)
		op, _ = reflect.TypeAssert[Op](copied)
	}
	return op
}

func hasOpen(v reflect.Value) bool {
	count, part := parts(v)
	for i := range count {
		if hasOpen(part(v, i)) {
			return true
		}
	}
	return v.Kind() == reflect.Int && extent.IsOpen(int(v.Int()))
}

func replaceOpen(v reflect.Value, of func(int) int) {
	switch {
	case !hasOpen(v):
		return
	case v.Kind() == reflect.Int:
		v.SetInt(int64(of(int(v.Int()))))
	case v.Kind() == reflect.Slice: // which the open operator still holds
		v.Set(reflect.AppendSlice(reflect.Zero(v.Type()), v))
	}
	count, part := parts(v)
	for i := range count {
		replaceOpen(part(v, i), of)
	}
}

// parts returns how many fields or elements of v may hold an int, and how to get them.
func parts(v reflect.Value) (int, func(reflect.Value, int) reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		return v.NumField(), reflect.Value.Field
	case reflect.Slice, reflect.Array:
		if k := v.Type().Elem().Kind(); k == reflect.Int || k == reflect.Struct {
			return v.Len(), reflect.Value.Index
		}
	default:
	}
	return 0, nil
}
