package report

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"maps"
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/internal/base/words"
)

//go:embed page.html
var pageTemplate string

type page struct {
	Title, Proof, Time, Speedup, Base string
	Nodes                             string
	Relayouts, RelayoutShare          string
	Remarks                           []string
	// Classes and Differences are tables under their headings, for a plan with ranges. The rest is then of the class Shown.
	Classes, Differences  [][]string
	Shown                 string
	Alternatives, Formats []bar
	Frontier              *plot
	Bands                 []band
	InOrder, ByCost       []nodeRow
}

type bar struct {
	Label, Detail, Time, Ratio, Colour string
	Length                             float64 // in percent
	Chosen                             bool
}

type nodeRow struct {
	bar
	Anchor, Op, Format, Device, Kernel string
}

// HTML writes one page that needs no network and no script: the graph coloured by format, the
// time of each node, and the plan beside [gopt.Result.Alternatives] and [gopt.Result.Frontier].
func HTML(ctx context.Context, w io.Writer, r *gopt.Result) (err error) {
	defer panics.Catch(&err)
	if err := check(w, r); err != nil {
		return err
	}
	var classes, differences [][]string
	shown, notices := "", r.Notices
	if r.Classes != nil {
		largest := r.Classes[len(r.Classes)-1]
		classes, differences = classTable(r).rows, differenceTable(differencesOf(r), math.MaxInt).rows
		shown, r = describeClass(len(r.Classes)-1, largest), largest.Result
	}
	amount := unitOf(r.Graph)
	alternatives, err := r.Alternatives(ctx)
	if err != nil {
		return err
	}
	frontier, err := r.Frontier(ctx)
	if err != nil {
		return err
	}
	layout, err := template.New("page").Parse(pageTemplate)
	if err != nil {
		return err
	}
	flat := flattened(r.Graph)
	nodes, relayouts := flat.Nodes, selected(flat.Nodes, isRelayout)
	anchors, costliest := map[*graph.Node]string{}, 0.0
	for i, n := range nodes {
		anchors[n], costliest = fmt.Sprint("n", i), max(costliest, n.Plan.Cost)
	}
	rows := func(nodes []*graph.Node) []nodeRow {
		return lists.Map(nodes, func(n *graph.Node) nodeRow { return rowOf(amount, n, anchors[n], costliest, r.Cost) })
	}
	return layout.Execute(w, page{
		Title: title(r), Proof: proof(r), Time: amount(r.Cost), Speedup: speedup(r), Base: string(r.Base),
		Nodes: words.Plural(len(r.Graph.AllNodes())-len(relayouts), "node"), Relayouts: words.Plural(len(relayouts), "relayout"), RelayoutShare: share(totalCost(relayouts), r.Cost),
		Remarks: slices.Concat(scope(r), remarks(r.Graph), notices),
		Classes: classes, Differences: differences, Shown: shown,
		Alternatives: alternativeBars(r, alternatives),
		Frontier:     plotOf(r, frontier),
		Formats:      formatBars(r),
		Bands:        draw(amount, flat, anchors, costliest),
		InOrder:      rows(nodes),
		ByCost:       rows(slices.SortedStableFunc(slices.Values(nodes), costliestFirst)),
	})
}

func alternativeBars(r *gopt.Result, alternatives []gopt.Alternative) []bar {
	longest := r.Cost
	for _, a := range alternatives {
		longest = max(longest, a.Cost)
	}
	barOf := func(label string, cost float64, relayouts int) bar {
		b := bar{Label: label, Detail: words.Plural(relayouts, "relayout"), Time: unitOf(r.Graph)(cost), Length: percent(cost, longest)}
		if r.Cost > 0 {
			b.Ratio = fmt.Sprintf("%.2fx", cost/r.Cost)
		}
		return b
	}
	bars := []bar{barOf("This plan", r.Cost, r.Relayouts())}
	bars[0].Chosen = true
	slices.SortStableFunc(alternatives, func(a, b gopt.Alternative) int { return cmp.Compare(a.Cost, b.Cost) })
	for _, a := range alternatives {
		b := barOf("Greedy", a.Cost, a.Relayouts)
		switch a.Strategy {
		case gopt.BaseOnly:
			b.Label, b.Colour = fmt.Sprint("Base ", a.Format), colour(a.Format)
		case gopt.SingleFormat:
			b.Label, b.Colour = fmt.Sprint("Prefer ", a.Format), colour(a.Format)
		}
		bars = append(bars, b)
	}
	return bars
}

// formatBars splits the time by the format that nodes write. It is also the drawing's key.
func formatBars(r *gopt.Result) (bars []bar) {
	groups := map[string][]*graph.Node{}
	for _, n := range r.Graph.AllNodes() {
		label := string(n.Plan.Format.Out)
		if isRelayout(n) {
			label = "Relayouts"
		}
		groups[label] = append(groups[label], n)
	}
	for _, label := range slices.Sorted(maps.Keys(groups)) {
		nodes := groups[label]
		cost := totalCost(nodes)
		bars = append(bars, bar{
			Label: label, Detail: words.Plural(len(nodes), "node"), Time: unitOf(r.Graph)(cost), Ratio: share(cost, r.Cost),
			Colour: nodeColour(nodes[0]), Length: percent(cost, r.Cost),
		})
	}
	slices.SortStableFunc(bars, func(a, b bar) int { return cmp.Compare(b.Length, a.Length) })
	return bars
}

func rowOf(amount unit, n *graph.Node, anchor string, costliest, total float64) nodeRow {
	row := nodeRow{
		bar: bar{
			Label: words.Printable(n.Name), Time: amount(n.Plan.Cost), Ratio: share(n.Plan.Cost, total),
			Colour: nodeColour(n), Length: percent(n.Plan.Cost, costliest),
		},
		Anchor: anchor, Op: n.Op.Kind(), Format: conversion(n), Device: string(n.Plan.Device), Kernel: n.Plan.Kernel,
	}
	if fusesIn(n) || fusesOut(n) {
		row.Detail = "fused"
	}
	return row
}
