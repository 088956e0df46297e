package simplify

import (
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

// findNormalize recognizes d / sqrt(mean(d*d) + epsilon), where d = x - mean(x).
func findNormalize(e *editor, n *graph.Node) {
	centered, last, ok := singleStep(n)
	if !ok || last.y == nil || last.Reverse || last.Mode != opr.Div && last.Mode != opr.Mul {
		return
	}
	x, center, ok := singleStep(centered.Producer)
	if !ok || center.Mode != opr.Sub || center.y == nil || center.Reverse || meanOf(center.y) != x {
		return
	}
	variance, epsilon, ok := rootOfSum(last.y, last.Mode == opr.Mul)
	if !ok || meanOf(variance) == nil || !variance.Shape.Equal(center.y.Shape) {
		return
	}
	if d, square, ok := singleStep(meanOf(variance).Producer); ok && d == centered && square.Mode == opr.Mul && square.y == d {
		axes := slices.DeleteFunc(ascending(len(x.Shape)), func(axis int) bool { return variance.Shape[axis] == x.Shape[axis] })
		e.set(n, opr.Normalize{Axes: axes, Epsilon: epsilon}, x)
	}
}

// meanOf returns the value that v is a mean of, or nil.
func meanOf(v *graph.Value) *graph.Value {
	r, _ := as[opr.Reduce](v.Producer)
	p, _ := as[opr.Pooling](v.Producer)
	if r.Mode == opr.ReduceMean || p.Mode == opr.AveragePool && p.Global {
		return source(v)
	}
	return nil
}

// rootOfSum matches v with sqrt(x + epsilon), or with its reciprocal.
func rootOfSum(v *graph.Value, reciprocal bool) (x *graph.Value, epsilon float32, ok bool) {
	want := []opr.Mode{opr.Add, opr.Sqrt}
	if reciprocal {
		want = append(want, opr.Div)
	}
	var steps []step
	for len(steps) < len(want) {
		c, ok := floatChain(v.Producer)
		if !ok || !c.x.Shape.Equal(v.Shape) {
			return nil, 0, false
		}
		v, steps = c.x, append(c.steps, steps...)
	}
	if !slices.EqualFunc(steps, want, func(s step, m opr.Mode) bool { return s.Mode == m }) {
		return nil, 0, false
	}
	if last := steps[len(steps)-1]; reciprocal {
		if numerator, _ := last.scalar(); numerator != 1 || !last.Reverse {
			return nil, 0, false
		}
	}
	epsilon, ok = steps[0].scalar()
	return v, epsilon, ok && epsilon >= 0
}
