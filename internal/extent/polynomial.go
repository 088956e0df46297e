package extent

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A polynomial is a sum of terms, in the order of compareTerms, no two alike and none zero.
type polynomial []term

// A term is a factor times atoms, which are in the order of their texts.
type term struct {
	factor int
	atoms  []*atom
}

// An atom is what cannot be multiplied out.
type atom struct {
	kind atomKind
	// Symbol is a symbol's, whose value here is the dimension over its step.
	Symbol
	x, y polynomial
	text string
}

type atomKind uint8

const (
	symbol   atomKind = iota
	quotient          // x/y rounded down
	minimum
)

func newSymbol(s Symbol) *atom {
	a := &atom{Symbol: s, text: s.Name}
	if s.Step > 1 {
		a.text = "(" + s.Name + "/" + strconv.Itoa(s.Step) + ")"
	}
	return a
}

func newQuotient(x, y polynomial) *atom {
	return &atom{kind: quotient, x: x, y: y, text: "floor(" + x.operand() + "/" + y.operand() + ")"}
}

func newMin(x, y polynomial) *atom {
	if x.String() > y.String() {
		x, y = y, x
	}
	return &atom{kind: minimum, x: x, y: y, text: "min(" + x.String() + "," + y.String() + ")"}
}

func constant(c int) polynomial {
	if c == 0 {
		return polynomial{}
	}
	return polynomial{{factor: c}}
}

func (p polynomial) constant() (int, bool) {
	if len(p) == 0 {
		return 0, true
	}
	return p[0].factor, len(p[0].atoms) == 0
}

func compareAtoms(a, b *atom) int { return strings.Compare(a.text, b.text) }

// compareTerms puts the highest degree first.
func compareTerms(a, b term) int {
	return cmp.Or(len(b.atoms)-len(a.atoms), slices.CompareFunc(a.atoms, b.atoms, compareAtoms))
}

func normalized(terms []term) polynomial {
	const mostTerms, mostAtoms, largestFactor = 64, 8, 1 << (29 + 21*wide)
	slices.SortStableFunc(terms, compareTerms)
	p := polynomial{}
	for _, t := range terms {
		if len(p) > 0 && compareTerms(p[len(p)-1], t) == 0 {
			p[len(p)-1].factor += t.factor
		} else {
			p = append(p, t)
		}
		if len(p) > mostTerms || len(t.atoms) > mostAtoms || math.Abs(float64(p[len(p)-1].factor)) > largestFactor {
			panic(TooComplexError{})
		}
	}
	return slices.DeleteFunc(p, func(t term) bool { return t.factor == 0 })
}

func (p polynomial) plus(q polynomial) polynomial { return normalized(slices.Concat(p, q)) }

func (p polynomial) times(q polynomial) polynomial {
	var terms []term
	for _, a := range p {
		for _, b := range q {
			if float64(a.factor*b.factor) != float64(a.factor)*float64(b.factor) {
				panic(TooComplexError{})
			}
			atoms := slices.Concat(a.atoms, b.atoms)
			slices.SortFunc(atoms, compareAtoms)
			terms = append(terms, term{a.factor * b.factor, atoms})
		}
	}
	return normalized(terms)
}

// over returns a/b, or false if that is no term.
func (a term) over(b term) (term, bool) {
	q := term{a.factor / b.factor, slices.Clone(a.atoms)}
	for _, divisor := range b.atoms {
		i, found := slices.BinarySearchFunc(q.atoms, divisor, compareAtoms)
		if !found {
			return q, false
		}
		q.atoms = slices.Delete(q.atoms, i, i+1)
	}
	return q, a.factor%b.factor == 0
}

func (p polynomial) floorDiv(q polynomial) polynomial {
	if d, ok := q.constant(); ok {
		return p.floorDivBy(d)
	}
	// What is open in the divisor may cancel, and leave a number.
	if len(q) == 1 && q[0].factor > 1 {
		reduced := p.floorDiv(polynomial{{1, q[0].atoms}})
		if reduced.times(polynomial{{1, q[0].atoms}}).String() == p.String() {
			return reduced.floorDivBy(q[0].factor)
		}
	}
	// Long division, which serves only if nothing is left over.
	whole, rest := polynomial{}, p
	for len(rest) > 0 {
		t, ok := rest[0].over(q[0])
		if !ok {
			return polynomial{{1, []*atom{newQuotient(p, q)}}}
		}
		whole, rest = whole.plus(polynomial{t}), rest.plus(q.times(polynomial{{-t.factor, t.atoms}}))
	}
	return whole
}

// floorDivBy takes out what divides evenly, cancels common factors, and joins nested divisions.
func (p polynomial) floorDivBy(d int) polynomial {
	var whole, rest polynomial
	remainder, common := 0, d
	for _, t := range p {
		switch {
		case len(t.atoms) == 0:
			whole, remainder = append(whole, term{factor: floorDiv(t.factor, d)}), t.factor-floorDiv(t.factor, d)*d
		case t.factor%d == 0:
			whole = append(whole, term{t.factor / d, t.atoms})
		default:
			rest, common = append(rest, t), gcd(common, t.factor)
		}
	}
	if rest == nil {
		return normalized(whole)
	}
	for i := range rest {
		rest[i].factor /= common
	}
	remainder, d = remainder/common, d/common
	inner := rest[0].atoms[0]
	below, fixed := inner.y.constant()
	if len(rest) == 1 && len(rest[0].atoms) == 1 && rest[0].factor == 1 && inner.kind == quotient && fixed && below < math.MaxInt32/d {
		return inner.x.plus(constant(remainder * below)).floorDivBy(below * d).plus(whole)
	}
	return polynomial{{1, []*atom{newQuotient(rest.plus(constant(remainder)), constant(d))}}}.plus(whole)
}

func floorDiv(n, d int) int {
	if n < 0 {
		n -= d - 1
	}
	return n / d
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return max(a, -a)
}

// atLeastZero reports whether p provably is. Where its terms' own bounds do not show it, it puts x/d or
// (x-d+1)/d in the place of floor(x/d), so that divisions can cancel with what they divide.
func (p polynomial) atLeastZero() bool {
	const largestScale = 1 << 16
	for scale := 1; ; {
		least, ok := p.least()
		if ok && least > float64(-scale) { // the value is a multiple of scale
			return true
		}
		at, d := -1, 0
		for i, t := range p {
			if len(t.atoms) != 1 || t.atoms[0].kind != quotient || at >= 0 && len(t.atoms[0].text) <= len(p[at].atoms[0].text) {
				continue
			}
			if divisor, ok := t.atoms[0].y.constant(); ok {
				at, d = i, divisor
			}
		}
		if at < 0 || d > largestScale/scale {
			return false
		}
		x := p[at].atoms[0].x
		if p[at].factor > 0 {
			x = x.plus(constant(1 - d))
		}
		p, scale = slices.Concat(p[:at], p[at+1:]).times(constant(d)).plus(x.times(constant(p[at].factor))), scale*d
	}
}

// least returns a lower bound, or false if it finds none.
func (p polynomial) least() (sum float64, ok bool) {
	for _, t := range p {
		product := float64(t.factor)
		for _, a := range t.atoms {
			least, ok := a.least()
			if !ok || t.factor < 0 || least < 0 && len(t.atoms) > 1 {
				return 0, false
			}
			product *= least
		}
		sum += product
	}
	return sum, true
}

func (a *atom) least() (float64, bool) {
	if a.kind == symbol {
		return 1, true
	}
	x, ok := a.x.least()
	y, alsoOK := a.y.least()
	_, fixed := a.y.constant()
	switch {
	case a.kind == minimum:
		return min(x, y), ok && alsoOK
	case fixed:
		return math.Floor(x / y), ok
	}
	return 0, ok && x >= 0
}

// evaluate works in float64, which is exact for every extent that can be bound, and cannot wrap around.
func (p polynomial) evaluate(value func(Symbol) float64) (sum float64) {
	for _, t := range p {
		product := float64(t.factor)
		for _, a := range t.atoms {
			switch a.kind {
			case symbol:
				product *= value(a.Symbol)
			case quotient:
				product *= math.Floor(a.x.evaluate(value) / a.y.evaluate(value))
			case minimum:
				product *= min(a.x.evaluate(value), a.y.evaluate(value))
			}
		}
		sum += product
	}
	return sum
}

func (p polynomial) eachAtom(f func(*atom)) {
	for _, t := range p {
		for _, a := range t.atoms {
			f(a)
			a.x.eachAtom(f)
			a.y.eachAtom(f)
		}
	}
}

func (p polynomial) String() string {
	var text strings.Builder
	for i, t := range p {
		if t.factor < 0 {
			text.WriteByte('-')
		} else if i > 0 {
			text.WriteByte('+')
		}
		var parts []string
		if max(t.factor, -t.factor) != 1 || len(t.atoms) == 0 {
			parts = append(parts, strconv.Itoa(max(t.factor, -t.factor)))
		}
		for _, a := range t.atoms {
			parts = append(parts, a.text)
		}
		text.WriteString(strings.Join(parts, "*"))
	}
	return cmp.Or(text.String(), "0")
}

// operand is String, in brackets unless it is one number or one atom.
func (p polynomial) operand() string {
	if len(p) == 1 && p[0].factor > 0 && (len(p[0].atoms) == 0 || len(p[0].atoms) == 1 && p[0].factor == 1) {
		return p.String()
	}
	return "(" + p.String() + ")"
}
