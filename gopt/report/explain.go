package report

import (
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/words"
)

// Explain writes what [gopt.Result.Explain] finds for the node of that name.
func Explain(w io.Writer, r *gopt.Result, node string) error {
	if err := check(w, r); err != nil {
		return err
	}
	e, err := r.Explain(node)
	if err != nil {
		return err
	}
	var text strings.Builder
	if e.Relayout != nil {
		writeCause(&text, e.Node, e.Relayout, r.Cost)
	} else {
		writeChoices(&text, e, r.Cost)
		writeExclusions(&text, e.RuledOut)
	}
	if !r.Optimal {
		fmt.Fprintf(&text, "\nThe plan is only %s, and so may these totals be.\n", proof(r))
	}
	_, err = io.WriteString(w, text.String())
	return err
}

func writeChoices(text *strings.Builder, e *gopt.Explanation, total float64) {
	fmt.Fprintf(text, "%s: %s(%s) -> %s\n\n", words.Printable(e.Node.Name), words.Printable(e.Node.Op.Kind()), typeList(e.Node.Inputs), typeList(e.Node.Outputs))
	t := &table{textColumns: 4}
	t.add("FORMAT", "FUSED", "DEVICE", "KERNEL", "OWN TIME", "WHOLE PLAN", "")
	for i, c := range e.Choices {
		whole, change := duration(c.Total), difference(c.Total, total)
		if i == 0 {
			change = "chosen"
		} else if math.IsInf(c.Total, 1) {
			whole, change = "no plan", ""
		}
		t.add(c.Format.String(), fusion(c.FusedIn, c.FusedOut), words.Printable(string(c.Device)), words.Printable(c.Kernel), duration(c.Cost), whole, change)
	}
	text.WriteString(t.String())
}

func typeList(values []*graph.Value) string {
	const most = 4
	var types []string
	for _, v := range values[:min(len(values), most)] {
		types = append(types, fmt.Sprint(v.DType, " ", v.Shape))
	}
	if len(values) > most {
		types = append(types, fmt.Sprint(len(values)-most, " more"))
	}
	return strings.Join(types, ", ")
}

func fusion(in, out bool) string {
	switch {
	case in && out:
		return "in, out"
	case in:
		return "in"
	case out:
		return "out"
	default:
		return "-"
	}
}

func difference(cost, from float64) string {
	if cost < from {
		return "-" + duration(from-cost)
	}
	return "+" + duration(cost-from)
}

var reasons = []struct {
	gopt.Reason
	wording string
}{
	{gopt.ByContext, "Not allowed by the context"},
	{gopt.NoImage, "Meaningless without a tensor of rank 4"},
	{gopt.ByLayoutRule, "Refused by the operator's layout rule"},
	{gopt.NoKernel, "No kernel"},
	{gopt.ByPreference, "Set aside for the preferred format"},
}

func writeExclusions(text *strings.Builder, ruledOut []gopt.Exclusion) {
	if len(ruledOut) > 0 {
		text.WriteString("\n")
	}
	for _, reason := range reasons {
		var names []string
		for _, e := range ruledOut {
			if e.Reason == reason.Reason {
				names = append(names, e.Format.String())
			}
		}
		if len(names) > 0 {
			fmt.Fprintf(text, "%s: %s\n", reason.wording, strings.Join(names, ", "))
		}
	}
}

func writeCause(text *strings.Builder, n *graph.Node, cause *gopt.RelayoutCause, total float64) {
	source := words.Printable(cause.Source.Name)
	fmt.Fprintf(text, "%s: Relayout(%s) %s, %s\n\n", words.Printable(n.Name), typeList(n.Inputs), conversion(n), duration(n.Plan.Cost))
	if producer := cause.Source.Producer; producer != nil {
		fmt.Fprintf(text, "%s (%s) writes %s in %s, but\n", words.Printable(producer.Name), words.Printable(producer.Op.Kind()), source, place(cause.Source))
	} else {
		fmt.Fprintf(text, "The caller gives %s in %s, but\n", source, place(cause.Source))
	}
	for _, reader := range cause.Readers {
		for _, v := range reader.Inputs {
			if descends(v, n) {
				fmt.Fprintf(text, "  %s (%s) reads it in %s\n", words.Printable(reader.Name), words.Printable(reader.Op.Kind()), place(v))
				break
			}
		}
	}
	for _, port := range cause.Outputs {
		fmt.Fprintf(text, "  the caller takes output %s in %s\n", words.Printable(port.Name), place(port.Value))
	}
	kept := "on one device"
	if n.Plan.Format.IsHybrid() {
		kept = "in one format"
	}
	if math.IsInf(cause.Without, 1) {
		fmt.Fprintf(text, "\nNo plan keeps %s %s.\n", source, kept)
	} else {
		fmt.Fprintf(text, "\nThe best plan that keeps %s %s takes %s (%s).\n", source, kept, duration(cause.Without), difference(cause.Without, total))
	}
}

// descends reports whether v is the relayout's result, or a further relayout of that.
func descends(v *graph.Value, relayout *graph.Node) bool {
	for n := v.Producer; n != nil && isRelayout(n); n = n.Inputs[0].Producer {
		if n == relayout {
			return true
		}
	}
	return false
}
