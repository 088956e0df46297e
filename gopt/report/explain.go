package report

import (
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/internal/base/words"
	"github.com/layoutopt/layoutopt/opr"
)

// Explain writes what [gopt.Result.Explain] finds for the node of that name, in each class if there are ranges.
func Explain(ctx context.Context, w io.Writer, r *gopt.Result, node string) (err error) {
	defer panics.Catch(&err)
	if err := check(w, r); err != nil {
		return err
	}
	if r.Classes != nil {
		return explainClasses(ctx, w, r, node)
	}
	amount := unitOf(r.Graph)
	e, err := r.Explain(ctx, node)
	if err != nil {
		return err
	}
	var text strings.Builder
	if e.Relayout != nil {
		writeCause(amount, &text, e.Node, e.Relayout, r.Cost)
	} else {
		writeHeading(&text, e, node)
		if e.Node.Bodies() != nil {
			fmt.Fprintf(&text, "It holds %s.\n\n%v\nThe formats of the value at its border %s:\n", contents(amount, e.Node), bodyTable(amount, e.Node), words.Printable(e.Name))
		}
		writeChoices(amount, &text, e.Choices, r.Cost)
		writeExclusions(&text, e)
		if e.OverBudget != nil {
			fmt.Fprintf(&text, "\nRuled out by the memory limit: %s in %v, which holds %s against %s.\nWith no limit, the plan would take %s.\n",
				words.Printable(e.OverBudget.Kernel), e.OverBudget.Format, size(e.OverBudget.WeightBytes), size(e.Choices[0].WeightBytes), amount(e.OverBudget.Total))
		}
	}
	if r.Optimal {
		fmt.Fprintf(&text, "\nThe plan is %s.\n", proof(r))
	} else {
		fmt.Fprintf(&text, "\nThe plan is only %s, and so may these totals be.\n", proof(r))
	}
	_, err = io.WriteString(w, text.String()+strings.Join(scope(r), "\n")+"\n")
	return err
}

func writeHeading(text *strings.Builder, e *gopt.Explanation, asked string) {
	asked, own, name := words.Printable(asked), words.Printable(e.Name), words.Printable(e.Node.Name)
	switch {
	case e.Folded:
		fmt.Fprintf(text, "%s was folded into a constant for %s, before any choice was made.\n", asked, name)
	case e.Simplified:
		fmt.Fprintf(text, "%s was merged into %s, or simplified away, before any choice was made.\n", asked, name)
	case own != name && e.Node.Bodies() == nil:
		fmt.Fprintf(text, "%s is fused into %s.\n", asked, name)
	case asked != own:
		fmt.Fprintf(text, "%s is called %s in the plan.\n", asked, own)
	}
	fmt.Fprintf(text, "%s: %s(%s) -> %s\n", name, words.Printable(e.Node.Op.Kind()), typeList(e.Node.Inputs), typeList(e.Node.Outputs))
	if _, ok := e.Node.Op.(opr.Constant); ok {
		text.WriteString("A Constant takes the format and the device of its reader, at no cost.\n")
	}
	text.WriteString("\n")
}

// nearlyAlike cuts choices, which are sorted by their totals, into runs that add nearly the same to the plan.
func nearlyAlike(choices []gopt.Choice, own, total float64) (runs [][]gopt.Choice) {
	const mostRuns = 10
	for tolerance := 0.1; runs == nil || len(runs) > mostRuns; tolerance *= 1.5 {
		runs = [][]gopt.Choice{}
		for start, i := 0, 1; i <= len(choices); i++ {
			first := choices[start].Total
			if i == len(choices) || choices[i].Total > first+tolerance*max(first-total, own/2, 1e-3) {
				runs, start = append(runs, choices[start:i]), i
			}
		}
	}
	return runs
}

// writeChoices gives the chosen one a row, and one to each run of the others.
func writeChoices(amount unit, text *strings.Builder, choices []gopt.Choice, total float64) {
	varies := slices.ContainsFunc(choices, func(c gopt.Choice) bool { return !slices.Equal(c.Nodes, choices[0].Nodes) })
	t := &table{textColumns: 4}
	add := func(nodes string, cells ...string) {
		if varies {
			t.textColumns, cells = 5, slices.Insert(cells, 0, nodes)
		}
		t.add(cells...)
	}
	add("RUNS", "FORMAT", "FUSED", "DEVICE", "KERNEL", "OWN TIME", "WHOLE PLAN", "")
	notes := map[int]string{}
	for i, run := range slices.Concat([][]gopt.Choice{choices[:1]}, nearlyAlike(choices[1:], choices[0].Cost, total)) {
		c := run[0]
		whole, change := amount(c.Total), difference(amount, c.Total, total)
		if i == 0 {
			change = "chosen"
		} else if math.IsInf(c.Total, 1) {
			whole, change = "no plan", ""
		}
		add(nodeList(c), c.Format.String(), fusion(c.FusedIn, c.FusedOut), words.Printable(string(c.Device)), words.Printable(c.Kernel), amount(c.Cost), whole, change)
		if len(run) > 1 {
			notes[i+1] = describeRest(amount, run, total)
		}
	}
	for i, line := range slices.Collect(strings.Lines(t.String())) {
		text.WriteString(line + notes[i])
	}
}

func nodeList(c gopt.Choice) string {
	const most = 3
	return firstFew(c.Nodes, most, "+", func(name string) string { return shortened(name, 2*nameWidth/min(len(c.Nodes), most)) })
}

// firstFew spells at most so many items, and counts the others.
func firstFew[T any](items []T, most int, separator string, spell func(T) string) string {
	texts := lists.Map(items[:min(len(items), most)], spell)
	if len(items) > most {
		texts = append(texts, fmt.Sprint(len(items)-most, " more"))
	}
	return strings.Join(texts, separator)
}

// describeRest sums up a run but for its first choice.
func describeRest(amount unit, run []gopt.Choice, total float64) string {
	const most = 6
	var names []string
	for _, c := range run[1:] {
		name := c.Format.String()
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if len(names) > most {
		names = append(names[:most], "...")
	}
	upTo := ""
	last := run[len(run)-1].Total
	if !math.IsInf(last, 1) {
		upTo = ", up to " + difference(amount, last, total)
	}
	return fmt.Sprintf("  and %d more%s: %s\n", len(run)-1, upTo, strings.Join(names, ", "))
}

func typeList(values []*graph.Value) string {
	return firstFew(values, 4, ", ", func(v *graph.Value) string {
		return graph.Type{Encoding: graph.Encoding{DType: v.DType}, Shape: v.Shape, Dynamic: v.Dynamic}.String()
	})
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

func difference(amount unit, cost, from float64) string {
	if cost < from {
		return "-" + amount(from-cost)
	}
	return "+" + amount(cost-from)
}

var reasons = []struct {
	gopt.Reason
	wording string
}{
	{gopt.ByContext, "Not allowed by the context"},
	{gopt.OtherRank, "For tensors of another rank"},
	{gopt.ByLayoutRule, "Refused by the operator's layout rule"},
	{gopt.NoKernel, "No kernel"},
	{gopt.ByPin, "Set aside by a pin"},
	{gopt.ByPreference, "Set aside for the preferred format"},
}

func writeExclusions(text *strings.Builder, e *gopt.Explanation) {
	if len(e.RuledOut) > 0 || e.HeldOnDevice {
		text.WriteString("\n")
	}
	if e.HeldOnDevice {
		text.WriteString("Not offered on the CPU, as it has a kernel on the device\n")
	}
	for _, reason := range reasons {
		var names []string
		for _, e := range e.RuledOut {
			if e.Reason == reason.Reason {
				names = append(names, e.Format.String())
			}
		}
		if len(names) > 0 {
			fmt.Fprintf(text, "%s: %s\n", reason.wording, strings.Join(names, ", "))
		}
	}
}

func writeCause(amount unit, text *strings.Builder, n *graph.Node, cause *gopt.RelayoutCause, total float64) {
	source := words.Printable(cause.Source.Name)
	fmt.Fprintf(text, "%s: Relayout(%s) %s, %s\n\n", words.Printable(n.Name), typeList(n.Inputs), conversion(n), amount(n.Plan.Cost))
	producer := cause.Source.Producer
	if producer != nil {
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
	if cause.Owner != nil {
		fmt.Fprintf(text, "  %s (%s) takes it from its body in %s\n", words.Printable(cause.Owner.Name), words.Printable(cause.Owner.Op.Kind()), place(n.Outputs[0]))
	}
	kept := "on one device"
	if n.Plan.Format.IsHybrid() {
		kept = "in one format"
	}
	if math.IsInf(cause.Without, 1) {
		fmt.Fprintf(text, "\nNo plan keeps %s %s.\n", source, kept)
	} else {
		fmt.Fprintf(text, "\nThe best plan that keeps %s %s takes %s (%s).\n", source, kept, amount(cause.Without), difference(amount, cause.Without, total))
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
