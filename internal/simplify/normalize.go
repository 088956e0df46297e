package simplify

import (
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/chain"
	"github.com/layoutopt/layoutopt/opr"
)

// A normalization is what a deviation was computed from.
type normalization struct {
	op                opr.Normalize
	x, mean, centered *graph.Value
}

// findNormalize recognizes (x - mean) / deviation.
func findNormalize(e *editor, n *graph.Node) {
	centered, last, ok := singleStep(n)
	if !ok || last.Y == nil || last.Reverse || last.Mode != opr.Div && last.Mode != opr.Mul {
		return
	}
	if norm, ok := deviationOf(last.Y, last.Mode == opr.Mul); ok && norm.centered == centered {
		e.set(n, norm.op, norm.x)
	}
}

// findDistributedNormalize recognizes Keras's x*k + (shift - mean*k), where k = scale / deviation.
func findDistributedNormalize(e *editor, n *graph.Node) {
	for _, terms := range eitherWay(n, opr.Add) {
		for _, factors := range eitherWay(terms[0].Producer, opr.Mul) {
			x, k := factors[0], factors[1]
			reciprocal, scale := withoutConstant(k, opr.Mul)
			norm, ok := deviationOf(reciprocal, true)
			if !ok || norm.x != x {
				continue
			}
			if shift, ok := lessProduct(terms[1], norm.mean, k); ok {
				e.setChain(n, opr.Elemwise{}, chain.New(e.add(n.Name+"/normalized", norm.op, x), slices.Concat(scale, shift)...))
				return
			}
		}
	}
}

// lessProduct matches v with -a*b, and returns the step that adds a constant to that, if any.
func lessProduct(v, a, b *graph.Value) (shift []chain.Step, ok bool) {
	v, shift = withoutConstant(v, opr.Add)
	negated := negationOf(v)
	if x, s, ok := singleStep(v.Producer); ok && s.Mode == opr.Sub && s.Value != nil && s.Reverse {
		negated, shift = x, append(shift, chain.WithValue(opr.Add, s.Value))
	}
	if negated != nil {
		return shift, slices.Contains(eitherWay(negated.Producer, opr.Mul), [2]*graph.Value{a, b})
	}
	return shift, slices.ContainsFunc(eitherWay(v.Producer, opr.Mul), func(factors [2]*graph.Value) bool {
		return negationOf(factors[0]) == a && factors[1] == b
	})
}

// withoutConstant returns what v was before a constant was added or multiplied, and that step, if there is one.
func withoutConstant(v *graph.Value, m opr.Mode) (*graph.Value, []chain.Step) {
	if x, s, ok := singleStep(v.Producer); ok && s.Mode == m && s.Value != nil {
		return x, []chain.Step{s}
	}
	return v, nil
}

// negationOf returns the value that v is the negative of, or nil.
func negationOf(v *graph.Value) *graph.Value {
	if x, s, ok := singleStep(v.Producer); ok && s.Mode == opr.Neg {
		return x
	}
	return nil
}

// deviationOf matches v with sqrt(mean(d*d) + epsilon), where d = x - mean(x), or with its reciprocal.
func deviationOf(v *graph.Value, reciprocal bool) (normalization, bool) {
	variance, epsilon, ok := rootOfSum(v, reciprocal)
	if !ok || meanOf(variance) == nil {
		return normalization{}, false
	}
	centered, square, ok := singleStep(meanOf(variance).Producer)
	if !ok || square.Mode != opr.Mul || square.Y != centered {
		return normalization{}, false
	}
	x, center, ok := singleStep(centered.Producer)
	if !ok || center.Mode != opr.Sub || center.Y == nil || center.Reverse || meanOf(center.Y) != x || !variance.Shape.Equal(center.Y.Shape) {
		return normalization{}, false
	}
	axes := slices.DeleteFunc(lists.Count(len(x.Shape)), func(axis int) bool { return variance.Shape[axis] == x.Shape[axis] })
	return normalization{opr.Normalize{Axes: axes, Epsilon: epsilon}, x, center.Y, centered}, true
}

// meanOf returns the value that v is a mean of, or nil.
func meanOf(v *graph.Value) *graph.Value {
	r, _ := chain.As[opr.Reduce](v.Producer)
	p, _ := chain.As[opr.Pooling](v.Producer)
	if r.Mode == opr.ReduceMean || p.Mode == opr.AveragePool && p.Global {
		return source(v)
	}
	return nil
}

// rootOfSum matches v with sqrt(x + epsilon), or with its reciprocal.
func rootOfSum(v *graph.Value, reciprocal bool) (x *graph.Value, epsilon float32, ok bool) {
	const longest = 3
	exponent := float32(1) // that v raises the step at hand to
	for range longest {
		c, ok := floatChain(v.Producer)
		if !ok || !c.X.Shape.Equal(v.Shape) {
			break
		}
		for i, s := range slices.Backward(c.Steps) {
			y, single := s.Scalar()
			switch {
			case s.Mode == opr.Sqrt && exponent*exponent == 1:
				exponent *= 0.5
			case s.Mode == opr.Pow && single && !s.Reverse && y*y == 0.25 && exponent*exponent == 1:
				exponent *= y
			case s.Mode == opr.Div && single && s.Reverse && y == 1 && exponent == 1:
				exponent = -1
			default:
				isRoot := exponent*exponent == 0.25 && exponent < 0 == reciprocal
				return c.X, y, isRoot && i == 0 && s.Mode == opr.Add && single && y >= 0
			}
		}
		v = c.X
	}
	return nil, 0, false
}
