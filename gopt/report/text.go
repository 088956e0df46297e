package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/internal/base/words"
	"github.com/layoutopt/layoutopt/profiles"
)

// These keep a plan of any size within 40 lines of about 100 columns.
const (
	mostRuns      = 14
	mostRelayouts = 12
	nameWidth     = 24
	relayoutWidth = 44
)

// Text writes the plan on one screen: its time against the base format, whether it is proven
// best, its runs of nodes by format, and its relayouts. It leaves the notices to the caller.
// A plan for ranges starts with its classes and where they differ, and goes on with the largest.
func Text(w io.Writer, r *gopt.Result) (err error) {
	defer panics.Catch(&err)
	if err := check(w, r); err != nil {
		return err
	}
	if r.Classes != nil {
		return classesText(w, r)
	}
	amount := unitOf(r.Graph)
	relayouts := selected(inOrder(r.Graph), isRelayout)
	operators := selected(inOrder(r.Graph), func(n *graph.Node) bool { return !isRelayout(n) })

	var text strings.Builder
	fmt.Fprintf(&text, "%s: %s, %s\n", title(r), words.Plural(len(operators), "node"), words.Plural(len(relayouts), "relayout"))
	summary, costs := "Predicted %s", "TIME"
	if r.Graph.Target == string(profiles.ONNX) {
		summary, costs = "Transposes move %s elements", "MOVED"
	}
	fmt.Fprintf(&text, summary, amount(r.Cost))
	gain := speedup(r)
	if gain != "" {
		fmt.Fprintf(&text, ", against %s all in %s (%s)", amount(r.BaseCost), r.Base, gain)
	}
	fmt.Fprintf(&text, ", %s.\n", proof(r))
	for _, remark := range append(scope(r), remarks(r.Graph)...) {
		text.WriteString(remark + "\n")
	}
	// A stored constant, an If or a Loop takes no time, and would only cut a run in two.
	working := selected(operators, func(n *graph.Node) bool { return len(n.Inputs) > 0 && n.Bodies() == nil || n.Plan.Cost > 0 })
	if len(working) > 0 {
		fmt.Fprint(&text, "\n", runTable(amount, costs, working, r.Cost))
	}
	if len(relayouts) > 0 {
		fmt.Fprint(&text, "\n", relayoutTable(amount, costs, relayouts, r.Cost))
	}
	_, err = io.WriteString(w, text.String())
	return err
}

// remarks points out bodies, fused chains, and the nodes that leave the fast path of the others.
func remarks(g *graph.Graph) (lines []string) {
	all, lines := inOrder(g), bodyRemarks(g)
	chains := selected(all, func(n *graph.Node) bool { return fusesOut(n) && !fusesIn(n) })
	if len(chains) > 0 {
		members := len(chains) + len(selected(all, fusesIn))
		lines = append(lines, fmt.Sprintf("Fused: %s in %s.", words.Plural(members, "node"), words.Plural(len(chains), "chain")))
	}
	remark := func(what string, test func(*graph.Node) bool) {
		nodes := selected(all, func(n *graph.Node) bool { return !isRelayout(n) && n.Plan.Cost > 0 && test(n) })
		if len(nodes) > 0 {
			costliest := slices.MinFunc(nodes, costliestFirst)
			lines = append(lines, fmt.Sprintf("%s: %s, %s; the costliest is %s (%s).",
				what, words.Plural(len(nodes), "node"), unitOf(g)(totalCost(nodes)), shortened(costliest.Name, nameWidth), shortened(costliest.Op.Kind(), nameWidth)))
		}
	}
	if slices.ContainsFunc(all, isTransfer) {
		remark("On the CPU", func(n *graph.Node) bool { return n.Plan.Device == graph.CPU })
	}
	if slices.ContainsFunc(all, func(n *graph.Node) bool { return len(n.Outputs) > 0 && n.Outputs[0].IsQuantized() }) {
		remark("In floating point", func(n *graph.Node) bool {
			return dtype(n).IsFloat() && len(n.Outputs) > 0 && n.Outputs[0].DType.IsFloat()
		})
	}
	if len(gopt.Portable(g)) > 0 {
		remark("In portable Go", func(n *graph.Node) bool { return strings.HasSuffix(n.Plan.Kernel, "/go") })
	}
	remark("On the reference evaluator", func(n *graph.Node) bool { return n.Plan.Kernel == profiles.Reference })
	return lines
}

// manner is what the nodes of a run have in common.
type manner struct {
	format formats.OprFormat
	dtype  formats.DType
	device graph.Device
}

func mannerOf(n *graph.Node) manner { return manner{n.Plan.Format, dtype(n), n.Plan.Device} }

// runs cuts nodes wherever the manner changes.
func runs(nodes []*graph.Node) (list [][]*graph.Node) {
	start := 0
	for i := range nodes {
		if i+1 == len(nodes) || mannerOf(nodes[i+1]) != mannerOf(nodes[i]) {
			list, start = append(list, nodes[start:i+1]), i+1
		}
	}
	return list
}

// groups gathers all the nodes of each manner, costliest group first.
func groups(nodes []*graph.Node) (list [][]*graph.Node) {
	index := map[manner]int{}
	for _, n := range nodes {
		i, known := index[mannerOf(n)]
		if !known {
			i, index[mannerOf(n)], list = len(list), len(list), append(list, nil)
		}
		list[i] = append(list[i], n)
	}
	slices.SortStableFunc(list, func(a, b []*graph.Node) int { return cmp.Compare(totalCost(b), totalCost(a)) })
	return list
}

func describeRun(run []*graph.Node) string {
	return shortened(run[0].Name, nameWidth) + " .. " + shortened(run[len(run)-1].Name, nameWidth)
}

func describeGroup(group []*graph.Node) string {
	return fmt.Sprintf("%s and %d more", shortened(slices.MinFunc(group, costliestFirst).Name, 3*nameWidth/2), len(group)-1)
}

func runTable(amount unit, costs string, nodes []*graph.Node, total float64) *table {
	rows, heading, describe := runs(nodes), "NODES", describeRun
	if len(rows) > mostRuns {
		rows, heading, describe = groups(nodes), fmt.Sprintf("NODES (%d runs, gathered by format)", len(rows)), describeGroup
	}
	t := &table{textColumns: 4}
	t.add(heading, "FORMAT", "TYPE", "DEVICE", "COUNT", costs, "SHARE")
	add := func(what, format, dtype, device string, nodes []*graph.Node) {
		t.add(what, format, dtype, device, strconv.Itoa(len(nodes)), amount(totalCost(nodes)), share(totalCost(nodes), total))
	}
	for i, run := range rows {
		if i == mostRuns-1 && len(rows) > mostRuns {
			add("the rest", "", "", "", slices.Concat(rows[i:]...))
			break
		}
		what, m := shortened(run[0].Name, 2*nameWidth), mannerOf(run[0])
		if len(run) > 1 {
			what = describe(run)
		}
		add(what, m.format.String(), m.dtype.String(), words.Printable(string(m.device)), run)
	}
	return t
}

func relayoutTable(amount unit, costs string, relayouts []*graph.Node, total float64) *table {
	var rest []*graph.Node
	if len(relayouts) > mostRelayouts {
		slices.SortStableFunc(relayouts, costliestFirst)
		relayouts, rest = relayouts[:mostRelayouts-1], relayouts[mostRelayouts-1:]
	}
	t := &table{textColumns: 3}
	t.add("RELAYOUT", "CONVERTS", "TENSOR", costs, "SHARE")
	for _, n := range relayouts {
		tensor := fmt.Sprint(dtype(n), " ", n.Inputs[0].Shape)
		t.add(shortened(n.Name, relayoutWidth), conversion(n), tensor, amount(n.Plan.Cost), share(n.Plan.Cost, total))
	}
	if len(rest) > 0 {
		var transfers string
		count := len(selected(rest, isTransfer))
		if count > 0 {
			transfers = "with " + words.Plural(count, "transfer")
		}
		t.add(fmt.Sprint(len(rest), " cheaper ones"), transfers, "", amount(totalCost(rest)), share(totalCost(rest), total))
	}
	return t
}
