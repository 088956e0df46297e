package report

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/words"
)

// mostDifferenceRows is about what the text gives to the nodes that differ.
const mostDifferenceRows = 12

// A nodeDifference is a node that the classes do not all run alike.
type nodeDifference struct {
	Node string `json:"node"`
	// InLayout is false if only the kernel differs.
	InLayout bool `json:"in_layout"`
	// Choices has one for each class, which is nil if that has no such node.
	Choices []*nodeChoice `json:"choices"`
	// share is the largest part of any class's time that it takes.
	share float64
}

type nodeChoice struct {
	Format string        `json:"format"`
	DType  formats.DType `json:"dtype"`
	Device graph.Device  `json:"device"`
	Kernel string        `json:"kernel"`
}

// differencesOf returns those in layout first, and the costliest of each kind first. Relayouts follow from the rest.
func differencesOf(r *gopt.Result) []nodeDifference {
	all, index := []nodeDifference{}, map[string]int{}
	for i, class := range r.Classes {
		for _, n := range selected(class.Graph.AllNodes(), func(n *graph.Node) bool { return !isRelayout(n) && len(n.Inputs) > 0 }) {
			if _, known := index[n.Name]; !known {
				index[n.Name], all = len(all), append(all, nodeDifference{Node: n.Name, Choices: make([]*nodeChoice, len(r.Classes))})
			}
			d := &all[index[n.Name]]
			d.Choices[i], d.share = &nodeChoice{n.Plan.Format.String(), dtype(n), n.Plan.Device, n.Plan.Kernel}, max(d.share, percent(n.Plan.Cost, class.Cost))
		}
	}
	all = slices.DeleteFunc(all, func(d nodeDifference) bool {
		return !slices.ContainsFunc(d.Choices, func(c *nodeChoice) bool { return c == nil || *c != *d.Choices[0] })
	})
	for i, d := range all {
		all[i].InLayout = slices.ContainsFunc(d.Choices, func(c *nodeChoice) bool {
			return c == nil || c.Format != d.Choices[0].Format || c.DType != d.Choices[0].DType || c.Device != d.Choices[0].Device
		})
	}
	rank := map[bool]int{false: 1}
	slices.SortStableFunc(all, func(a, b nodeDifference) int {
		return cmp.Or(rank[a.InLayout]-rank[b.InLayout], cmp.Compare(b.share, a.share))
	})
	return all
}

// differenceTable gives each node a row for each way that it is run.
func differenceTable(differences []nodeDifference, width int) *table {
	t := &table{textColumns: 6}
	t.add("NODE", "CLASSES", "FORMAT", "TYPE", "DEVICE", "KERNEL")
	for _, d := range differences {
		var ways []nodeChoice
		classes := map[nodeChoice][]string{}
		for i, c := range d.Choices {
			way := *cmp.Or(c, &nodeChoice{})
			if classes[way] == nil {
				ways = append(ways, way)
			}
			classes[way] = append(classes[way], strconv.Itoa(i+1))
		}
		name := shortened(d.Node, width)
		for _, way := range ways {
			cells := []string{way.Format, way.DType.String(), words.Printable(string(way.Device)), words.Printable(way.Kernel)}
			if way == (nodeChoice{}) {
				cells = []string{"", "", "", "fused into another"}
			}
			t.add(append([]string{name, strings.Join(classes[way], ",")}, cells...)...)
			name = ""
		}
	}
	return t
}

func describeRanges(ranges []graph.Range) string { return strings.Trim(fmt.Sprint(ranges), "[]") }

// typicalRanges returns the extent of each dimension that a class was priced at.
func typicalRanges(c gopt.Class) []graph.Range {
	ranges := slices.Clone(c.Plan.Ranges)
	for i, port := range c.Plan.Inputs {
		for k, r := range ranges {
			axis := slices.Index(port.Value.Shape, r.Extent())
			if axis >= 0 {
				ranges[k].Min, ranges[k].Max = c.Typical[i][axis], c.Typical[i][axis]
			}
		}
	}
	return ranges
}

func describeClass(i int, c gopt.Class) string {
	return fmt.Sprintf("Class %d, %s, priced at %s", i+1, describeRanges(c.Plan.Ranges), describeRanges(typicalRanges(c)))
}

func classTable(r *gopt.Result) *table {
	t := &table{textColumns: 4}
	t.add("CLASS", "SIZES", "PRICED AT", "PLAN", "RELAYOUTS", "COST", "SPEEDUP")
	for i, c := range r.Classes {
		t.add(strconv.Itoa(i+1), describeRanges(c.Plan.Ranges), describeRanges(typicalRanges(c)), proof(c.Result),
			strconv.Itoa(c.Relayouts()), unitOf(c.Graph)(c.Cost), speedup(c.Result))
	}
	return t
}

func classesText(w io.Writer, r *gopt.Result) error {
	var text strings.Builder
	fmt.Fprintf(&text, "%s, for %s", title(r), describeRanges(r.Graph.Ranges))
	for _, dimension := range r.Graph.Ranges {
		if dimension.Step > 1 {
			fmt.Fprintf(&text, ", %s in steps of %d", dimension.Name, dimension.Step)
		}
	}
	fmt.Fprint(&text, "\n\n", classTable(r))
	differences := differencesOf(r)
	if len(differences) > 0 {
		inLayout := len(slices.DeleteFunc(slices.Clone(differences), func(d nodeDifference) bool { return !d.InLayout }))
		shown := min(mostDifferenceRows/len(r.Classes)+1, len(differences))
		fmt.Fprintf(&text, "\nThe classes differ at %s: %d in layout, and %d in kernel alone.\n\n%v",
			words.Plural(len(differences), "node"), inLayout, len(differences)-inLayout, differenceTable(differences[:shown], 3*nameWidth/2))
		if shown < len(differences) {
			fmt.Fprintf(&text, "and %d more, which the JSON and the HTML report list\n", len(differences)-shown)
		}
	} else if len(r.Classes) > 1 {
		text.WriteString("\nAll the classes have the same layouts and kernels.\n")
	}
	last := len(r.Classes) - 1
	fmt.Fprintf(&text, "\n%s:\n", describeClass(last, r.Classes[last]))
	if _, err := io.WriteString(w, text.String()); err != nil {
		return err
	}
	return Text(w, r.Classes[last].Result)
}

// explainClasses fails only if no class has the node: a relayout may be in some alone.
func explainClasses(ctx context.Context, w io.Writer, r *gopt.Result, node string) (err error) {
	var parts []string
	for i, class := range r.Classes {
		var text strings.Builder
		if err = Explain(ctx, &text, class.Result, node); err == nil {
			parts = append(parts, describeClass(i, class)+":\n"+text.String())
		}
	}
	if parts == nil || ctx.Err() != nil {
		return cmp.Or(ctx.Err(), err)
	}
	_, err = io.WriteString(w, strings.Join(parts, "\n"))
	return err
}
