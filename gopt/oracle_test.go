package gopt_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

// The oracle tries every fusion, device, format and route of a small graph. It has its own
// description of the graph and of the rules, and shares only the prices with the pass.

// A spot is a format on a device: an index into oracleFormats, plus their count if it is on the NPU.
type spot int

var (
	oracleFormats = []formats.Format{formats.NCHW, formats.NHWC, "NCHW2h2w4c"}
	oracleDevices = []graph.Device{graph.CPU, "npu"}
)

const (
	legalFormats = 2 // the third is only available
	spots        = 6
)

func spotOf(d graph.Device, f formats.Format) spot {
	return spot(slices.Index(oracleDevices, d)*len(oracleFormats) + slices.Index(oracleFormats, f))
}

// toy is a graph, whose node 0 is its input, and a problem on it.
type toy struct {
	seed    uint64
	kinds   []string
	inputs  [][]int
	outputs []int
	ports   map[int][]spot // the spots that the caller accepts
	byCost  bool
	refused uint64 // of every 10 sites
}

// price gives a node's cost for a set of nodes, or a relayout's for a tensor. It is +Inf for a refusal.
func (t *toy) price(nodes int, relayout bool, from, to spot) float64 {
	key := uint64(nodes)<<16 | uint64(from)<<8 | uint64(to)<<1
	if relayout {
		key++
	}
	draw := rand.NewPCG(t.seed, key*0x9e3779b97f4a7c15).Uint64()
	if draw%10 < t.refused {
		return math.Inf(1)
	}
	if relayout {
		return float64(1 + draw>>8%40)
	}
	return float64(draw >> 8 % 100)
}

func (t *toy) Kernel(s profiles.Site) (profiles.Kernel, bool) {
	nodes := 0
	for _, name := range append([]string{s.Node}, s.Folded...) {
		nodes |= 1 << (name[1] - '0')
	}
	cost := t.price(nodes, s.Op.Kind() == graph.RelayoutKind, spotOf(s.From, s.Format.In), spotOf(s.Device, s.Format.Out))
	return profiles.Kernel{Cost: cost}, !math.IsInf(cost, 1) && !s.FusedIn && !s.FusedOut
}

func newToy(seed uint64) *toy {
	random := rand.New(rand.NewPCG(seed, 14))
	t := &toy{seed: seed, kinds: []string{"input"}, inputs: [][]int{nil}, ports: map[int][]spot{}, byCost: seed%2 == 0, refused: seed % 5}
	add := func(kind string, inputs ...int) { t.kinds, t.inputs = append(t.kinds, kind), append(t.inputs, inputs) }
	for size := 3 + random.IntN(4); len(t.kinds) < size; {
		last := len(t.kinds) - 1
		x := max(last-random.IntN(3)/2*random.IntN(3), 0)
		switch kind := pick(random, "conv", "conv", "pad", "act", "act", "add", "add", "softmax"); {
		case kind == "pad" && !slices.Contains(t.kinds, kind):
			add(kind, x)
			add("conv", last+1)
		case kind == "add" && last > 0 && !slices.ContainsFunc(t.inputs, func(in []int) bool { return len(in) == 2 && in[0] == last }):
			if y := random.IntN(last); t.kinds[y] != "pad" {
				add(kind, last, y)
			}
		case t.kinds[x] != "pad" && (kind == "conv" || kind == "act" || kind == "softmax" && !slices.Contains(t.kinds, kind)):
			add(kind, x)
		}
	}
	for n := range t.kinds {
		if n > 0 && len(t.readers(n)) == 0 {
			t.outputs = append(t.outputs, n)
		}
	}
	for _, n := range append([]int{0}, t.outputs...) {
		t.ports[n] = pick(random, []spot{0}, []spot{0}, []spot{1}, []spot{4}, []spot{0, 1, 2})
	}
	return t
}

func (t *toy) readers(n int) (readers []int) {
	for reader, inputs := range t.inputs {
		if slices.Contains(inputs, n) {
			readers = append(readers, reader)
		}
	}
	return readers
}

func (t *toy) graph(tb testing.TB) *graph.Graph {
	b := &net{tb: tb}
	values := []*graph.Value{b.AddInput("n0", graph.Float32(1, 8, 4, 4))}
	for n, kind := range t.kinds[1:] {
		var op graph.Op
		var inputs []*graph.Value
		for _, in := range t.inputs[n+1] {
			inputs = append(inputs, values[in])
		}
		switch kind {
		case "pad":
			op = opr.Pad{Before: []int{0, 0, 1, 1}, After: []int{0, 0, 1, 1}, Border: opr.BorderConstant}
		case "conv":
			c := conv(8, 8, inputs[0].Shape[formats.H]-3, 1)
			c.Pad, graph.Elements[float32](c.Weight)[0] = [4]int{}, float32(n+1) // no two are the same
			op = opr.ConvBias{Conv: c}
		case "act":
			op = opr.Elemwise{Steps: []opr.PostOp{{Mode: opr.LeakyReLU, Alpha: float32(n + 2)}}}
		case "add":
			op = opr.ElemwiseOf(opr.Add)
		default:
			op = softmax
		}
		values = append(values, b.add(fmt.Sprint("n", n+1), op, inputs...))
	}
	for _, n := range t.outputs {
		b.AddOutput(values[n])
	}
	for _, ports := range [][]graph.Port{b.Inputs, b.Outputs} {
		for i := range ports {
			accepted := t.ports[int(ports[i].Name[1]-'0')]
			ports[i].Format, ports[i].Device = oracleFormats[accepted[0]%3], oracleDevices[accepted[0]/3]
			if len(accepted) > 1 {
				ports[i].Format = formats.Any
			}
		}
	}
	return &b.Graph
}

// A run is nodes that one kernel does. Each but the first takes on the result of the one before.
type run []int

// best returns the least cost over all ways to put the nodes from n on into runs.
func (t *toy) best(n int, runs []run) float64 {
	if n == len(t.kinds) {
		slices.SortFunc(runs, func(a, b run) int { return a[len(a)-1] - b[len(b)-1] })
		s := search{toy: t, runs: runs, least: math.Inf(1), made: make([]spot, n), wanted: make([]int, n), trees: map[[3]int]float64{}}
		for _, at := range t.ports[0] {
			s.made[0] = at
			s.place(0, 0)
		}
		return s.least
	}
	least := t.best(n+1, append(slices.Clone(runs), run{n}))
	for i, r := range runs {
		last := r[len(r)-1]
		postOp := (t.kinds[n] == "act" || t.kinds[n] == "add") && t.kinds[last] != "pad" && t.kinds[last] != "softmax"
		if slices.Equal(t.readers(last), []int{n}) && (postOp || t.kinds[last] == "pad") {
			longer := slices.Clone(runs)
			longer[i] = append(slices.Clone(r), n)
			least = min(least, t.best(n+1, longer))
		}
	}
	return least
}

type search struct {
	*toy
	runs   []run
	least  float64
	made   []spot
	wanted []int // a set of spots for each tensor
	trees  map[[3]int]float64
}

// place tries each way to do the runs from i on.
func (s *search) place(i int, cost float64) {
	routed := cost
	for n, wanted := range s.wanted {
		routed += s.tree(n, 1<<s.made[n], wanted)
	}
	if routed >= s.least {
		return
	}
	if i == len(s.runs) {
		for _, n := range s.outputs {
			delivered := math.Inf(1)
			for _, at := range s.ports[n] {
				delivered = min(delivered, s.tree(n, 1<<s.made[n], 1<<at))
			}
			routed += delivered
		}
		s.least = min(s.least, routed)
		return
	}
	r, before := s.runs[i], slices.Clone(s.wanted)
	for _, way := range s.ways(r) {
		// The first node's first input is read in one spot. Other operands lie as the result does.
		for k, n := range r {
			for j, in := range s.inputs[n] {
				if k == 0 && j == 0 {
					s.wanted[in] |= 1 << way.from
				} else if !slices.Contains(r, in) {
					s.wanted[in] |= 1 << way.to
				}
			}
		}
		s.made[r[len(r)-1]] = way.to
		s.place(i+1, cost+way.cost)
		copy(s.wanted, before)
	}
}

type way struct {
	from, to spot
	cost     float64
}

func (t *toy) ways(r run) (ways []way) {
	nodes, convolves := 0, false
	for _, n := range r {
		nodes, convolves = nodes|1<<n, convolves || t.kinds[n] == "conv"
	}
	for _, first := range []spot{3, 0} {
		if len(ways) > 0 && !t.byCost {
			break
		}
		for in := range spot(3) {
			for out := range spot(3) {
				allowed := max(in, out) < legalFormats && (in == out || convolves) || in == out && first == 0 && t.byCost
				if cost := t.price(nodes, false, first+in, first+out); allowed && !math.IsInf(cost, 1) {
					ways = append(ways, way{first + in, first + out, cost})
				}
			}
		}
	}
	return ways
}

// tree returns the least cost of growing the spots that a tensor has until they hold those wanted.
func (s *search) tree(n, have, wanted int) float64 {
	if wanted&^have == 0 {
		return 0
	}
	least, known := s.trees[[3]int{n, have, wanted}]
	if known {
		return least
	}
	least = math.Inf(1)
	for to := range spot(spots) {
		hop := math.Inf(1)
		for from := range spot(spots) {
			if have&(1<<from) != 0 && have&(1<<to) == 0 {
				hop = min(hop, s.price(1<<n, true, from, to))
			}
		}
		if hop < least {
			least = min(least, hop+s.tree(n, have|1<<to, wanted))
		}
	}
	s.trees[[3]int{n, have, wanted}] = least
	return least
}

func TestOracle(t *testing.T) {
	t.Parallel()
	c, err := gopt.NewCustomContext("toy", "npu", formats.NCHW, oracleFormats...)
	if err != nil {
		t.Fatal(err)
	}
	for _, kind := range []string{"ConvBias", "Elemwise", "Pad", "Softmax"} {
		if err := c.AddOprConfig(kind, formats.Plain(formats.NHWC)); err != nil {
			t.Fatal(err)
		}
	}
	const rounds = 3000
	var agreed, folded, impossible int
	for seed := range uint64(rounds) {
		toy, o := newToy(seed), gopt.Options{}
		if o.Costs = toy; toy.byCost {
			o.Placement = gopt.ByCost
		}
		want := toy.best(1, nil)
		r, err := gopt.Optimize(toy.graph(t), c, o)
		switch {
		case err != nil && math.IsInf(want, 1):
			impossible++
		case err != nil:
			t.Errorf("seed %d, %v %v: %v, but the oracle has a plan of %v", seed, toy.kinds, toy.inputs, err, want)
		case r.Cost == want && r.Optimal:
			agreed, folded = agreed+1, folded+min(len(r.Folded), 1)
		case r.Cost < want || !strings.Contains(strings.Join(r.LeftOut, ";"), "ways to fuse"):
			t.Errorf("seed %d, %v %v: the oracle finds %v, but this costs %v and leaves out %q:\n%s", seed, toy.kinds, toy.inputs, want, r.Cost, r.LeftOut, listing(r.Graph))
		}
	}
	t.Logf("of %d graphs, %d agree on the optimum, %d with fusion, and %d on there being no plan", rounds, agreed, folded, impossible)
	if agreed+impossible < rounds*98/100 || folded < rounds/4 || impossible == 0 {
		t.Error("that is too few")
	}
}
