package engine

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/layoutopt/layoutopt/dispatch"
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/memo"
	"github.com/layoutopt/layoutopt/internal/extent"
	"github.com/layoutopt/layoutopt/model"
	"github.com/layoutopt/layoutopt/profiles"
)

// Which plan runs a request follows from its shapes alone, so the bytes of an answer never depend on earlier ones.
//
// The request's form is its shapes with a symbol for each dimension that the model leaves open. The model is
// imported once for a form, and planned once for each class: the power of 4 that each symbol lies within. Where
// the import, the plan or its binding needs a symbol to be a number, that gives another form.

// mostPlans bounds the forms and the classes that are kept. They share their weights.
const mostPlans = 64

// An openPlan is the graph of a form or the plan of a class, or else the symbols that keep it from having one.
type openPlan struct {
	request
	needsFixed []extent.Symbol
}

func (*openPlan) HeldBytes() int { return 0 }
func (*openPlan) Close() error   { return nil }

// formOf returns shapes with symbols for the open dimensions of their inputs, and the symbols' values.
// An extent below least stays a number.
func formOf(declared []model.Input, names []string, shapes []formats.Shape, least int) ([]formats.Shape, extent.Values) {
	form, values := make([]formats.Shape, len(shapes)), extent.Values{}
	for i, shape := range shapes {
		form[i] = slices.Clone(shape)
		at := slices.IndexFunc(declared, func(in model.Input) bool { return in.Name == names[i] })
		if at < 0 || declared[at].Shape != nil && len(declared[at].Shape) != len(shape) {
			continue
		}
		in := declared[at]
		for axis, e := range shape {
			if e < least || in.Shape != nil && in.Shape[axis] >= 0 {
				continue
			}
			name := ""
			if axis < len(in.Dimensions) && extent.IsName(in.Dimensions[axis]) {
				name = in.Dimensions[axis]
			}
			if name == "" || cmp.Or(values[name], e) != e {
				name = extent.NameOfAxis(in.Name, axis)
			}
			for cmp.Or(values[name], e) != e {
				name += "_"
			}
			form[i][axis], values[name] = extent.Symbol{Name: name, Step: 1}.Extent(), e
		}
	}
	return form, values
}

// takesOpenShapes is false where kernels are made for one shape, or a plan rests on figures that are.
func (r *request) takesOpenShapes() bool {
	target, err := r.chosenTarget()
	return err == nil && (target == Host || target.Device() == graph.CPU) && !r.Reference && r.Table == nil && r.Tolerance == 0
}

// requestFor returns the session's request at some shapes.
func (s *Session) requestFor(shapes []formats.Shape) request {
	r := s.request
	r.model, r.Shapes, r.Ranges = s.model.Load(), map[string]formats.Shape{}, nil // acquire has checked the limits
	for i, shape := range shapes {
		r.Shapes[s.inputs[i]] = shape
	}
	return r
}

// boundPlan returns the plan of the shapes' class, bound to them, or nil if they must be compiled as they are.
func (s *Session) boundPlan(ctx context.Context, shapes []formats.Shape) (*graph.Graph, error) {
	if s.isFixed || !s.request.takesOpenShapes() {
		return nil, nil //nolint:nilnil // as documented
	}
	if s.hasSavedRanges {
		return s.boundSavedPlan(ctx, shapes)
	}
	// An extent of 1 broadcasts, and many rewrites are for a batch of one.
	form, values := formOf(s.open, s.inputs, shapes, 2)
	for slices.ContainsFunc(form, formats.Shape.IsOpen) {
		bound, unfit, err := s.tryForm(ctx, form, shapes, nil)
		if err != nil || bound != nil {
			return bound, err
		}
		// The least is likely to count channels, or to have few values.
		least := slices.MinFunc(unfit, func(a, b extent.Symbol) int { return values[a.Name] - values[b.Name] })
		open := extent.Symbol{Name: least.Name, Step: 1}.Extent()
		for i := range form {
			form[i] = graph.Type{Shape: form[i]}.Bound(func(e int) int {
				if e == open {
					return values[least.Name]
				}
				return e
			}).Shape
		}
	}
	return nil, nil //nolint:nilnil // as documented
}

// openInputs returns the model's, with the extents that the options fix.
func openInputs(m *model.Model, limits map[string]formats.ShapeRange) []model.Input {
	inputs := m.Inputs()
	for i, in := range inputs {
		if limit, ok := limits[in.Name]; ok {
			inputs[i].Shape = slices.Clone(limit.Min)
			for axis, least := range limit.Min {
				if least != limit.Max[axis] {
					inputs[i].Shape[axis] = -1
				}
			}
		}
	}
	return inputs
}

// boundSavedPlan is boundPlan for a model that was saved with ranges. It plans only if the options or this machine need another plan.
func (s *Session) boundSavedPlan(ctx context.Context, shapes []formats.Shape) (bound *graph.Graph, err error) {
	saved, err := s.plan(ctx, 0, nil, func(context.Context) (request, error) {
		r := s.requestFor(nil)
		if err := r.load(); err != nil {
			return r, err
		}
		r.leaveForeignPlan()
		return r, nil
	})
	if err != nil || saved.graph == nil {
		return nil, err
	}
	// If the shapes do not fit, compiling them as they are will tell why.
	given := s.inOrderOf(saved.graph, shapes)
	if saved.keepsSavedPlan() {
		bound, _ = saved.graph.Bind(given...)
	} else if of, unfit := saved.graph.Extents(given...); unfit == nil {
		bound, _, err = s.bindClass(ctx, 0, saved, nil, given, of)
	}
	return bound, err
}

// inOrderOf returns the shapes of the session's inputs as those of g's.
func (s *Session) inOrderOf(g *graph.Graph, shapes []formats.Shape) (ordered []formats.Shape) {
	for _, port := range g.Inputs {
		ordered = append(ordered, shapes[slices.Index(s.inputs, port.Name)])
	}
	return ordered
}

// tryForm returns the bound plan, or else the symbols that keep the form from having one. Where the model
// compares sizes, and these fall on the other side than the import assumed, it is imported again for that side.
func (s *Session) tryForm(ctx context.Context, form, shapes []formats.Shape, refuted []int) (*graph.Graph, []extent.Symbol, error) {
	const mostRefuted = 6
	key := digestOf(0, refuted...)
	for _, shape := range form {
		key = digestOf(key, shape...)
	}
	all, r := extent.Symbols(slices.Concat(form...)...), s.requestFor(slices.Clone(form))
	if r.model == nil {
		return nil, nil, dispatch.ErrClosed
	}
	r.refuted = refuted
	imported, err := s.plan(ctx, key, all, func(context.Context) (request, error) {
		if err := r.load(); err != nil {
			return r, err
		}
		if r.graph.Target != "" || r.model.IsExportedPlan() {
			return r, errors.New("a saved plan is for one size")
		}
		return r, nil
	})
	if err != nil || imported.needsFixed != nil {
		return nil, imported.needsFixed, err
	}
	given := s.inOrderOf(imported.graph, shapes)
	of, err := imported.graph.Extents(given...)
	if failed, ok := errors.AsType[extent.ConditionError](err); ok && len(refuted) < mostRefuted && !slices.Contains(refuted, int(failed)) {
		return s.tryForm(ctx, form, shapes, append(slices.Clone(refuted), int(failed)))
	} else if err != nil {
		return nil, implicated(err, all), nil
	}
	return s.bindClass(ctx, key, imported, all, given, of)
}

// bindClass plans the class of the given shapes, if it has no plan yet, and binds that. The form has that key and all those symbols.
func (s *Session) bindClass(ctx context.Context, key uint64, imported openPlan, all []extent.Symbol, given []formats.Shape, of func(int) int) (*graph.Graph, []extent.Symbol, error) {
	class := extent.Values{}
	for _, symbol := range symbolsOf(imported.graph) {
		class[symbol.Name], _ = extent.Class(of(symbol.Extent()))
		key = digestOf(key, class[symbol.Name])
	}
	planned, err := s.plan(ctx, digestOf(key), all, func(ctx context.Context) (request, error) {
		s.planned.Add(1)
		defer memo.Age(imported.folded)
		return imported.planClass(ctx, class)
	})
	if err != nil || planned.graph == nil {
		return nil, planned.needsFixed, err
	}
	bound, err := planned.graph.Bind(given...)
	if err != nil {
		return nil, implicated(err, all), nil
	}
	return bound, nil, nil
}

// plan keeps a failure as the symbols to fix. If it is not for their being open, it will come again at numbers.
func (s *Session) plan(ctx context.Context, key uint64, all []extent.Symbol, build func(context.Context) (request, error)) (openPlan, error) {
	e, err := s.plans.acquire(ctx, key, func(ctx context.Context) (*openPlan, error) {
		r, err := caught(ctx, build)
		if err != nil {
			return &openPlan{needsFixed: implicated(err, all)}, ctx.Err()
		}
		s.keptWeights.Store(int64(weightBytes(r.graph)))
		return &openPlan{request: r}, nil
	})
	if err != nil {
		return openPlan{}, err
	}
	defer s.plans.release(e)
	return *e.program, nil
}

// implicated returns those of some symbols that an error blames, or else all.
func implicated(err error, all []extent.Symbol) []extent.Symbol {
	if fixed, ok := errors.AsType[*extent.FixedError](err); ok {
		blamed := slices.DeleteFunc(slices.Clone(all), func(s extent.Symbol) bool {
			return !slices.ContainsFunc(extent.Symbols(fixed.Extents...), func(other extent.Symbol) bool { return other.Name == s.Name })
		})
		if len(blamed) > 0 {
			return blamed
		}
	}
	return all
}

func symbolsOf(g *graph.Graph) []extent.Symbol {
	var extents []int
	for _, port := range g.Inputs {
		extents = append(extents, port.Value.Shape...)
	}
	return extent.Symbols(extents...)
}

// shapesAt returns those of g's inputs when each symbol is at the multiple of its step that pick returns for it.
func shapesAt(g *graph.Graph, pick func(extent.Symbol) int) (shapes []formats.Shape) {
	values := extent.Values{}
	for _, s := range symbolsOf(g) {
		values[s.Name] = pick(s)
	}
	for _, port := range g.Inputs {
		shapes = append(shapes, port.Value.Bound(values.Of).Shape)
	}
	return shapes
}

// planClass returns r with its graph planned for the class in which each symbol is from some power of 4 to the
// next. It is priced in the middle, or at an end if the model cannot take that.
func (r request) planClass(ctx context.Context, class extent.Values) (_ request, err error) {
	if r.graph.Ranges != nil { // a saved plan's, which the class may reach beyond
		r.graph = r.graph.Clone()
		r.graph.Ranges = nil
	}
	for _, quarters := range []int{8, 4, 15} {
		r.typical = shapesAt(r.graph, func(s extent.Symbol) int { return extent.CeilDiv(class[s.Name]*quarters/4, s.Step) * s.Step })
		if _, err = r.graph.Bind(r.typical...); err == nil {
			break
		}
	}
	// What the model assumes may leave only some of the class, such as the sizes that are wider than high.
	const mostDraws = 200
	for draw, random := 0, rand.New(rand.NewPCG(0, 0)); draw < mostDraws && err != nil; draw++ {
		r.typical = shapesAt(r.graph, func(s extent.Symbol) int {
			return extent.CeilDiv(class[s.Name]+random.IntN(3*class[s.Name]), s.Step) * s.Step
		})
		if _, err = r.graph.Extents(r.typical...); err == nil {
			_, err = r.graph.Bind(r.typical...)
		}
	}
	if err != nil {
		return r, err
	}
	r.graph, err = withSoundKernels(&r, r.presentMachine, func(machine profiles.Machine) (*graph.Graph, error) {
		result, err := r.optimize(ctx, machine)
		if err != nil {
			return nil, err
		}
		r.warnOfReference(result.Graph)
		return result.Graph, nil
	})
	return r, err
}
