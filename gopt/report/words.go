package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/words"
	"github.com/layoutopt/layoutopt/profiles"
)

// A unit spells a cost.
type unit func(float64) string

// unitOf returns time, except for the onnx target, whose costs count the elements that Transposes move.
func unitOf(g *graph.Graph) unit {
	if g.Target != string(profiles.ONNX) {
		return duration
	}
	return func(elements float64) string { return strconv.FormatFloat(elements, 'f', 0, 64) }
}

// duration gives three digits, but no fraction of a nanosecond.
func duration(microseconds float64) string {
	value, unit := microseconds, "us"
	switch {
	case microseconds == 0:
		return "0"
	case microseconds < 0.9995:
		return fmt.Sprintf("%.0f ns", microseconds*1e3)
	case microseconds >= 999.5e3:
		value, unit = microseconds/1e6, "s"
	case microseconds >= 999.5:
		value, unit = microseconds/1e3, "ms"
	}
	decimals := 0
	if value < 9.995 {
		decimals = 2
	} else if value < 99.95 {
		decimals = 1
	}
	return fmt.Sprintf("%.*f %s", decimals, value, unit)
}

func percent(part, whole float64) float64 {
	if whole == 0 {
		return 0
	}
	return 100 * part / whole
}

func share(part, whole float64) string { return fmt.Sprintf("%.1f%%", percent(part, whole)) }

// shortened keeps the end of a name, which is where exporters' names differ.
func shortened(name string, width int) string {
	runes := []rune(words.Printable(name))
	if len(runes) > width {
		return "…" + string(runes[len(runes)-width+1:])
	}
	return string(runes)
}

func title(r *gopt.Result) string {
	return words.Printable(cmp.Or(r.Graph.Name, "graph") + " on " + r.Graph.Target)
}

// twoDigits rounds as %.2g does, but never gives an exponent.
func twoDigits(x float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'e', 1, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

// proof says how far from the best the plan can be.
func proof(r *gopt.Result) string {
	claim := "proven optimal"
	if !r.Optimal {
		claim = fmt.Sprintf("within %s%% of optimal", twoDigits(percent(r.Cost-r.LowerBound, r.Cost)))
	}
	if r.Prefer != "" {
		claim += fmt.Sprintf(" among plans that prefer %s", r.Prefer)
	}
	return claim
}

// scope says what the proof or the bound covers, in at most three lines.
func scope(r *gopt.Result) []string {
	const width = 100
	lines := []string{"That covers every format, device, fusion and route that the context and the costs allow."}
	for i, phrase := range r.LeftOut {
		last := len(lines) - 1
		switch {
		case i == 0:
			lines = append(lines, "Left out: "+words.Printable(phrase))
		case last == 1 && len(lines[last])+len(phrase) > width:
			lines = append(lines[:last], lines[last]+";", "  "+words.Printable(phrase))
		default:
			lines[last] += "; " + words.Printable(phrase)
		}
	}
	if len(r.LeftOut) > 0 {
		lines[len(lines)-1] += "."
	}
	return lines
}

// speedup returns "" if there is nothing to compare.
func speedup(r *gopt.Result) string {
	if math.IsInf(r.BaseCost, 1) || r.Cost == 0 || r.Graph.Target == string(profiles.ONNX) {
		return ""
	}
	return fmt.Sprintf("%.2fx", r.BaseCost/r.Cost)
}

func isRelayout(n *graph.Node) bool { return n.Op.Kind() == graph.RelayoutKind }
func isTransfer(n *graph.Node) bool {
	return isRelayout(n) && n.Inputs[0].Device != n.Outputs[0].Device
}
func fusesIn(n *graph.Node) bool  { return len(n.Inputs) > 0 && n.Inputs[0].Fused }
func fusesOut(n *graph.Node) bool { return len(n.Outputs) > 0 && n.Outputs[0].Fused }

// dtype returns the element type of n's first input, or of its output if it has no input.
func dtype(n *graph.Node) formats.DType {
	values := slices.Concat(n.Inputs, n.Outputs)
	if len(values) > 0 {
		return values[0].DType
	}
	return formats.Float32
}

// place says where a value lies, as in NCHW8, or NCHW4 on cuda.
func place(v *graph.Value) string {
	if v.Device == graph.CPU {
		return string(v.Format)
	}
	return fmt.Sprintf("%s on %s", v.Format, words.Printable(string(v.Device)))
}

// conversion says what a relayout changes, as in NCHW>NHWC or "NCHW cpu>cuda".
func conversion(n *graph.Node) string {
	if isTransfer(n) {
		return words.Printable(fmt.Sprintf("%v %s>%s", n.Plan.Format, n.Inputs[0].Device, n.Outputs[0].Device))
	}
	return n.Plan.Format.String()
}

func selected(nodes []*graph.Node, test func(*graph.Node) bool) []*graph.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *graph.Node) bool { return !test(n) })
}

func totalCost(nodes []*graph.Node) (cost float64) {
	for _, n := range nodes {
		cost += n.Plan.Cost
	}
	return cost
}

func costliestFirst(a, b *graph.Node) int { return cmp.Compare(b.Plan.Cost, a.Plan.Cost) }
