package simplify

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/chain"
	"github.com/layoutopt/layoutopt/opr"
)

// text gives a line for each node, as in "y = ConvBias(x) 3x3 | add z, relu", then the outputs.
func text(g *graph.Graph) string {
	var b strings.Builder
	for _, n := range g.Nodes {
		inputs, steps := n.Inputs, []string(nil)
		if chain.Is[opr.Chained](n) {
			inputs = inputs[:1]
			for _, s := range chain.Of(n).Steps {
				steps = append(steps, stepText(s))
			}
		}
		fmt.Fprintf(&b, "%s = %s(%s)%s", names(n.Outputs), n.Op.Kind(), names(inputs), attributes(n))
		if len(steps) > 0 {
			fmt.Fprintf(&b, " | %s", strings.Join(steps, ", "))
		}
		if out := result(n); out.Encoding != (graph.Encoding{}) {
			fmt.Fprintf(&b, " -> %v", out.Encoding)
		}
		b.WriteByte('\n')
	}
	for _, port := range g.Outputs {
		if port.Name != port.Value.Name {
			fmt.Fprintf(&b, "output %s is %s\n", port.Name, port.Value.Name)
		}
	}
	return b.String()
}

func names(values []*graph.Value) string {
	var words []string
	for _, v := range values {
		words = append(words, v.Name)
	}
	return strings.Join(words, ", ")
}

func stepText(s chain.Step) string {
	word := string(s.Mode)
	if s.Reverse {
		word = "reverse " + word
	}
	switch y, isScalar := s.Scalar(); {
	case isScalar:
		return fmt.Sprintf("%s %.4g", word, y)
	case s.Value != nil:
		return fmt.Sprintf("%s [%v]", word, s.Value.Shape)
	case s.Extend:
		return word + " extended " + s.Y.Name
	case s.Y != nil:
		return word + " " + s.Y.Name
	case s.Alpha != 0 || s.Beta != 0:
		return fmt.Sprintf("%s %.4g %.4g", word, s.Alpha, s.Beta)
	default:
		return word
	}
}

func attributes(n *graph.Node) string {
	switch op := n.Op.(type) {
	case opr.Convolver:
		return " " + op.Common().Weight.Shape.String() + padText(op.Common().Window)
	case opr.Pooling:
		if op.Global {
			return " global " + string(op.Mode)
		}
		return " " + string(op.Mode) + padText(op.Window)
	case opr.Constant, opr.Resize, opr.Reshape:
		return " " + result(n).Shape.String()
	case opr.Normalize:
		return fmt.Sprint(" ", op.Axes, op.Epsilon)
	case opr.Slice:
		return fmt.Sprint(" ", op.Start, op.Step, op.Size)
	case opr.Pad:
		return fmt.Sprint(" ", op.Before, op.After)
	case opr.Chained, opr.TypeCvt, opr.WarpPerspective:
		return ""
	}
	if reflect.TypeOf(n.Op).NumField() == 0 {
		return ""
	}
	return " " + strings.Trim(fmt.Sprint(n.Op), "{}")
}

func padText(w opr.Window) string {
	if w.Pad == [4]int{} {
		return ""
	}
	return fmt.Sprint(" pad ", w.Pad)
}
