package gopt

import (
	"encoding/binary"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/graph/path"
	"gonum.org/v1/gonum/graph/simple"

	"github.com/layoutopt/layoutopt/gopt/solver"
)

// A relayoutTable holds the priced conversions between some labels. Values that have the same share one.
// A nil table has none.
type relayoutTable struct {
	labels  []int // in order
	priced  []solver.Relayout
	kernels []string // for each of priced

	once sync.Once
	// distances[a*size+b] is the cost of the shortest route from label a to label b, for labels below size.
	distances []float64
	size      int
}

// content is equal for tables that are.
func (t *relayoutTable) content() string {
	key := append(make([]byte, 0, 24*len(t.priced)), keyOf(t.labels)...)
	for i, r := range t.priced {
		for _, n := range [...]uint64{uint64(r.From), uint64(r.To), uint64(r.Cost), uint64(len(t.kernels[i]))} {
			key = binary.AppendUvarint(key, n)
		}
		key = append(key, t.kernels[i]...)
	}
	return string(key)
}

// distance returns the cost of the shortest route from one label to another, or +Inf if there is none.
func (t *relayoutTable) distance(from, to int) float64 {
	if from == to {
		return 0
	}
	if t != nil {
		t.once.Do(t.findDistances)
		if from < t.size && to < t.size {
			return t.distances[from*t.size+to]
		}
	}
	return math.Inf(1)
}

func (t *relayoutTable) findDistances() {
	g := simple.NewDirectedMatrix(len(t.labels), math.Inf(1), 0, math.Inf(1))
	node := func(l int) simple.Node { return simple.Node(slices.Index(t.labels, l)) }
	for _, r := range t.priced {
		g.SetWeightedEdge(simple.WeightedEdge{F: node(r.From), T: node(r.To), W: r.Cost})
	}
	shortest, _ := path.FloydWarshall(g) // no cost is negative
	t.size = slices.Max(t.labels) + 1
	t.distances = slices.Repeat([]float64{math.Inf(1)}, t.size*t.size)
	for i, from := range t.labels {
		for j, to := range t.labels {
			t.distances[from*t.size+to] = shortest.Weight(int64(i), int64(j))
		}
	}
}

// route returns the hops of a shortest route, or none if there is no route. Gonum breaks a tie at
// random, so this takes only its distances, and of equal hops the longest.
func (t *relayoutTable) route(from, to int) (hops []solver.Relayout) {
	for left := t.distance(from, to); left > 0 && !math.IsInf(left, 1); {
		var next solver.Relayout
		for _, r := range t.priced {
			if r.From == from && r.Cost > next.Cost && r.Cost+t.distance(r.To, to) == left {
				next = r
			}
		}
		hops, from, left = append(hops, next), next.To, left-next.Cost
	}
	return hops
}

// among returns the conversions between some of the labels.
func (t *relayoutTable) among(labels []int) []solver.Relayout {
	if len(labels) == len(t.labels) {
		return t.priced
	}
	return slices.DeleteFunc(slices.Clone(t.priced), func(r solver.Relayout) bool {
		return !slices.Contains(labels, r.From) || !slices.Contains(labels, r.To)
	})
}

// without returns the table of the conversions that are not forbidden.
func (t *relayoutTable) without(forbidden func(solver.Relayout) bool) *relayoutTable {
	narrow := &relayoutTable{labels: t.labels}
	for i, r := range t.priced {
		if !forbidden(r) {
			narrow.priced, narrow.kernels = append(narrow.priced, r), append(narrow.kernels, t.kernels[i])
		}
	}
	return narrow
}

// kernel returns the name of a hop's kernel.
func (t *relayoutTable) kernel(hop solver.Relayout) string {
	return t.kernels[slices.Index(t.priced, hop)]
}
