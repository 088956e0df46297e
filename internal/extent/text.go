package extent

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// String returns e as in 3*(height/32)+1, where the division is exact, or floor((width+1)/2). [Parse] reads it back.
func String(e int) string { return expand(e).plain().String() }

// plain returns p for printing, with each symbol's step cancelled against its factor: 4*(height/32) is (height/8).
func (p polynomial) plain() polynomial {
	p = slices.Clone(p)
	for i := range p {
		t := &p[i]
		t.atoms = slices.Clone(t.atoms)
		for k, a := range t.atoms {
			switch a.kind {
			case symbol:
				common := gcd(t.factor, a.Step)
				t.factor, t.atoms[k] = t.factor/common, newSymbol(Symbol{a.Name, a.Step / common})
			case quotient:
				t.atoms[k] = newQuotient(a.x.plain(), a.y.plain())
			case minimum:
				t.atoms[k] = newMin(a.x.plain(), a.y.plain())
			}
		}
	}
	return p
}

// identifier returns name with an underscore for all that cannot be in a symbol's.
func identifier(name string) string {
	letters := []byte(name)
	for i, c := range letters {
		if (c|' ' < 'a' || c|' ' > 'z') && (c < '0' || c > '9' || i == 0) {
			letters[i] = '_'
		}
	}
	return string(letters)
}

// IsName reports whether a symbol may have that name.
func IsName(name string) bool { return name != "" && identifier(name) == name }

// NameOfAxis returns a name for an input's dimension that has none of its own.
func NameOfAxis(input string, axis int) string {
	return identifier(input) + "_" + strconv.Itoa(axis)
}

const (
	longestText = 1 << 10
	deepest     = 32
)

var tokens = regexp.MustCompile(`\w+|\S`)

// Parse reads an expression over some symbols:
//
//	sum     = ["-"] product {("+" | "-") product}
//	product = factor {("*" | "/") factor}
//	factor  = number | name | "(" sum ")" | "floor(" product ")" | ("min(" | "max(") sum "," sum ")"
//
// A division must provably be exact, unless it is the last step within floor.
func Parse(text string, symbols []Symbol) (e int, err error) {
	if len(text) > longestText {
		return 0, fmt.Errorf("an expression is limited to %d characters", longestText)
	}
	defer func() {
		switch fault := recover().(type) {
		case nil:
		case syntaxError:
			err = fmt.Errorf("expression %.40q: %w", text, fault.error)
		case TooComplexError:
			err = fmt.Errorf("expression %.40q: %w", text, fault)
		default:
			panic(fault)
		}
	}()
	p := &parser{rest: tokens.FindAllString(text, -1), symbols: symbols}
	sum := p.sum()
	if len(p.rest) > 0 {
		p.want("an operator")
	}
	return intern(sum), nil
}

type syntaxError struct{ error }

// A parser works on polynomials, whose arithmetic refuses to overflow.
type parser struct {
	rest    []string
	symbols []Symbol
	depth   int
}

func (p *parser) want(what string) {
	if len(p.rest) == 0 {
		panic(syntaxError{fmt.Errorf("it ends where %s should be", what)})
	}
	panic(syntaxError{fmt.Errorf("got %.40q, want %s", p.rest[0], what)})
}

func (p *parser) take(tokens ...string) bool {
	if len(p.rest) < len(tokens) || !slices.Equal(p.rest[:len(tokens)], tokens) {
		return false
	}
	p.rest = p.rest[len(tokens):]
	return true
}

// before returns x, once it has taken the token that must follow that.
func (p *parser) before(token string, x polynomial) polynomial {
	if !p.take(token) {
		p.want(strconv.Quote(token))
	}
	return x
}

func (p *parser) sum() (sum polynomial) {
	for first := true; ; first = false {
		switch {
		case p.take("-"):
			sum = sum.plus(p.product(false).times(constant(-1)))
		case first || p.take("+"):
			sum = sum.plus(p.product(false))
		default:
			return sum
		}
	}
}

func (p *parser) product(roundsDown bool) polynomial {
	x := p.factor()
	for {
		switch {
		case p.take("*"):
			x = x.times(p.factor())
		case p.take("/"):
			divisor := p.factor()
			if c, fixed := divisor.constant(); fixed && c < 1 {
				panic(syntaxError{fmt.Errorf("it divides by %d", c)})
			}
			whole, last := x.floorDiv(divisor), len(p.rest) == 0 || p.rest[0] == ")"
			if (!roundsDown || !last) && whole.times(divisor).String() != x.String() {
				panic(syntaxError{errors.New("a division may leave a remainder: write floor(A/B)")})
			}
			x = whole
		default:
			return x
		}
	}
}

func (p *parser) factor() polynomial {
	p.depth++
	if p.depth > deepest {
		panic(syntaxError{fmt.Errorf("it is nested over the limit of %d deep", deepest)})
	}
	defer func() { p.depth-- }()
	switch {
	case p.take("("):
		return p.before(")", p.sum())
	case p.take("floor", "("):
		return p.before(")", p.product(true))
	case p.take("min", "("):
		return expand(Min(intern(p.before(",", p.sum())), intern(p.before(")", p.sum()))))
	case p.take("max", "("):
		return expand(Max(intern(p.before(",", p.sum())), intern(p.before(")", p.sum()))))
	}
	var names []string
	for _, s := range p.symbols {
		if p.take(s.Name) {
			return expand(s.Extent())
		}
		names = append(names, s.Name)
	}
	if len(p.rest) > 0 {
		if n, err := strconv.Atoi(p.rest[0]); err == nil {
			p.rest = p.rest[1:]
			return normalized(constant(n))
		}
	}
	p.want("a whole number or a dimension: " + strings.Join(names, ", "))
	return nil
}

// An Operation is the last step in computing an extent.
type Operation byte

// A division rounds down.
const (
	Sum Operation = iota
	Product
	Division
	Minimum
)

// Split returns an open extent, other than a symbol's own, as an operation on two simpler ones.
func Split(e int) (_ Operation, a, b int) {
	p := lookUp(e)
	t := p[0]
	first := t.atoms[0]
	switch {
	case len(p) > 1:
		return Sum, intern(p[:1]), intern(p[1:])
	case len(t.atoms) > 1:
		return Product, intern(polynomial{{t.factor, t.atoms[:1]}}), intern(polynomial{{1, t.atoms[1:]}})
	case t.factor != 1:
		return Product, intern(polynomial{{1, t.atoms}}), t.factor
	case first.kind == symbol:
		return Division, first.Extent(), first.Step
	case first.kind == quotient:
		return Division, intern(first.x), intern(first.y)
	default:
		return Minimum, intern(first.x), intern(first.y)
	}
}
