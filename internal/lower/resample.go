package lower

import (
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/sample"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
	"github.com/layoutopt/layoutopt/opr"
)

func resize(op graph.Op, in []Operand, out Operand) ([]task.Task, bool) {
	r := op.(opr.Resize)
	if isVolume(out) && r.Mode == opr.Linear {
		return resizeVolume(r, in, out)
	}
	t, ok := resizeImage(r, in, out)
	return []task.Task{t}, ok
}

func changes(r opr.Resize, shape formats.Shape, axis int) bool {
	return shape[axis] != r.Size[axis] || len(r.Factors) > 0 && r.Factors[axis] != 1
}

// resizeVolume interpolates within each slice, or else between the slices, but not both.
func resizeVolume(r opr.Resize, in []Operand, out Operand) ([]task.Task, bool) {
	shape, d, axes := in[0].Shape, chained(in[0], r.Post, in, out).quantize(), []int{axisH, axisW}
	ok := !changes(r, shape, formats.N) && !changes(r, shape, formats.C)
	if ok && changes(r, shape, axisD) {
		d, ok = d.merged(axisH)
		ok, axes = ok && !changes(r, shape, axisH) && !changes(r, shape, axisW), []int{axisD}
	}
	if !ok {
		return nil, false
	}
	return d.tasks(task.Resize{Source: func(i, index int) sample.Span {
		s := sample.Span{Low: index, High: index}
		if i < len(axes) {
			s.Low, s.High, s.Fraction = r.Source(shape, axes[i], index)
		}
		return s
	}})
}

func resizeImage(r opr.Resize, in []Operand, out Operand) (task.Task, bool) {
	shape, d := in[0].Shape, chained(in[0], r.Post, in, out)
	if r.Mode != opr.Linear {
		nearest := opr.IndexMap{Index: func(axis, i int) int {
			low, _, _ := r.Source(shape, axis, i)
			return low
		}}
		if len(r.Post) == 0 && in[0].Encoding == out.Encoding {
			return move(nearest, nil, in[:1], out)
		}
		return move(nearest, new(d.quantize()), in[:1], out)
	}

	// The kernel resizes H and W, so any two axes that change are brought there.
	var kept, changed []int
	skip := 4 - len(shape)
	for axis := range 4 {
		i := axis - skip
		if i >= 0 && changes(r, shape, i) {
			changed = append(changed, axis)
		} else {
			kept = append(kept, axis)
		}
	}
	order := task.Index{formats.N, formats.C, formats.H, formats.W}
	if len(changed) > 0 && changed[0] < formats.H {
		order = task.Index(append(kept, changed...))
	}
	t, ok := d.quantize().task(task.Resize{Source: func(i, index int) (s sample.Span) {
		axis := order[formats.H+i] - skip
		if axis >= 0 {
			s.Low, s.High, s.Fraction = r.Source(shape, axis, index)
		}
		return s
	}})
	movable := order[formats.C] == formats.C || t.All(0, func(v *task.View) bool {
		return v.Block == 1 && v.Shape[formats.C] == t.Out.Shape[formats.C] || v == &t.In[0]
	})
	return t.Change(0, func(v *task.View) { *v = v.Permuted(order) }), ok && len(changed) <= 2 && movable
}

func warp(op graph.Op, in []Operand, out Operand) (task.Task, bool) {
	w := op.(opr.WarpPerspective)
	sampling := task.Warp{Border: sample.Border(w.Border), BorderValue: w.BorderValue, Indexed: len(in) == 3}
	t, ok := chained(in[0], nil, in, out).quantize().task(sampling)
	for _, o := range in[1:] {
		t.In, ok = append(t.In, o.view()), ok && o.Span() == o.Shape.Size()
	}
	return t, ok
}

func roiAlign(op graph.Op, in []Operand, out Operand) (task.Task, bool) {
	r := op.(opr.RoiAlign)
	regions := sample.Regions{Scale: r.SpatialScale, Points: r.Points, HalfPixel: r.HalfPixel}
	return viewed(task.RoiAlign{Regions: regions, Max: r.Mode == opr.MaxPool}, out, in...), true
}
