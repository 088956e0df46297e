package solver

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// A point is the bytes and the cost of a plan.
type point struct {
	bytes int64
	cost  float64
}

// frontier returns the valid plans that no other beats in both, smallest first, by pricing every plan.
func (o oracle) frontier() (best []point) {
	cheapest := map[int64]float64{}
	choices := make([]int, len(o.Nodes))
	var try func(node int, bytes int64)
	try = func(node int, bytes int64) {
		if node == len(o.Nodes) {
			keepLeast(cheapest, bytes, o.price(choices))
			return
		}
		for c, choice := range o.Nodes[node].Choices {
			choices[node] = c
			try(node+1, bytes+choice.Bytes)
		}
	}
	try(0, 0)
	return undominated(cheapest)
}

func undominated(cheapest map[int64]float64) (best []point) {
	var sizes []int64
	for bytes := range cheapest {
		sizes = append(sizes, bytes)
	}
	slices.Sort(sizes)
	least := math.Inf(1)
	for _, bytes := range sizes {
		if cheapest[bytes] < least {
			least, best = cheapest[bytes], append(best, point{bytes, cheapest[bytes]})
		}
	}
	return best
}

// chainFrontier is frontier for a chain in which node i reads tensor i-1, by keeping every label and size.
func (o oracle) chainFrontier() []point {
	byLabel := map[int][]point{0: {{}}}
	for i, n := range o.Nodes {
		next := map[int]map[int64]float64{}
		for made, points := range byLabel {
			for _, c := range n.Choices {
				cost, label := c.Cost, c.Outputs[0]
				if i > 0 {
					cost += o.treeCost(need{i - 1, made, 1 << c.Inputs[0]})
				}
				if i == len(o.Nodes)-1 {
					label = 0
				}
				if next[label] == nil {
					next[label] = map[int64]float64{}
				}
				for _, p := range points {
					keepLeast(next[label], p.bytes+c.Bytes, p.cost+cost)
				}
			}
		}
		clear(byLabel)
		for label, cheapest := range next {
			byLabel[label] = undominated(cheapest)
		}
	}
	return byLabel[0]
}

// withBytes gives p's choices up to so many bytes each, and none to some.
func withBytes(p *Problem, most int64, seed uint64) *Problem {
	rng := rand.New(rand.NewPCG(seed, 3))
	for _, n := range p.Nodes {
		for c := range n.Choices {
			n.Choices[c].Bytes = max(rng.Int64N(most+most/4)-most/4, 0)
		}
	}
	return p
}

// checkWithin checks the answer for a limit, and that small budgets claim nothing false.
func checkWithin(t *testing.T, p *Problem, limit int64, optimum float64, budgets ...int) {
	t.Helper()
	p.MaxBytes = &limit
	for _, budget := range append(budgets, 0) {
		s, err := Solve(p, Options{Budget: budget})
		if e, ok := errors.AsType[*MaxBytesError](err); ok && !e.Proven && budget > 0 {
			continue
		}
		if err != nil {
			t.Fatalf("within %d bytes: %v", limit, err)
		}
		checkClaims(t, p, s, optimum)
		var bytes int64
		for i, n := range p.Nodes {
			bytes += n.Choices[s.Choices[i]].Bytes
		}
		if s.Bytes != bytes || bytes > limit {
			t.Fatalf("Bytes = %d, for a plan of %d within %d", s.Bytes, bytes, limit)
		}
		if budget == 0 && (!s.Optimal || optimum == math.Trunc(optimum) && s.Cost != optimum) {
			t.Fatalf("within %d bytes: Cost = %v with LowerBound %v, want a proof of %v", limit, s.Cost, s.LowerBound, optimum)
		}
	}
}

// checkFrontier tries the limits at and just below some of the points.
func checkFrontier(t *testing.T, p *Problem, frontier []point, stride int, budgets ...int) {
	t.Helper()
	for i := 0; i < len(frontier); i += stride {
		at := frontier[i]
		checkWithin(t, p, at.bytes, at.cost, budgets...)
		if i > 0 {
			checkWithin(t, p, at.bytes-1, frontier[i-1].cost, budgets...)
		} else if at.bytes > 0 {
			p.MaxBytes = new(at.bytes - 1)
			_, err := Solve(p, Options{})
			if want := (&MaxBytesError{MaxBytes: at.bytes - 1, Least: at.bytes, Proven: true}); !reflect.DeepEqual(err, want) {
				t.Fatalf("error = %v, want %v", err, want)
			}
		}
	}
}

func TestMaxBytesMatchesBruteForce(t *testing.T) {
	grouped := population{name: "grouped", nodes: 7, labels: maxGroups + 3, choices: 2, relayouts: 0.25, crowded: true, cost: wholeBelow(100)}
	for _, f := range append(populations, grouped) {
		t.Run(f.name, func(t *testing.T) {
			seeds := uint64(90)
			if f.name == grouped.name {
				seeds = 10
			}
			forSeeds(t, seeds, func(seed uint64) {
				p := withBytes(f.draw(seed), []int64{4, 1000, 1e12}[seed%3], seed)
				checkFrontier(t, p, newOracle(p).frontier(), 1, 100)
			})
		})
	}
}

// Long chains have too many paths for the first searches.
func TestMaxBytesOnChains(t *testing.T) {
	chain := func(i int, _ *rand.Rand) []int { return []int{i - 1} }
	forSeeds(t, 6, func(seed uint64) {
		p := withBytes(network(60, chain, target{formats: 4, kernels: 2, scale: 1000}, seed), 300, seed)
		for _, n := range p.Nodes {
			for c := range n.Choices {
				n.Choices[c].Cost *= []float64{1, math.Pi}[seed%2]
			}
		}
		frontier := newOracle(p).chainFrontier()
		checkFrontier(t, p, frontier, len(frontier)/12, 1, 2_000, 8_000)
	})
}

func TestMaxBytesOnWideNetworks(t *testing.T) {
	for _, shape := range shapes {
		p := withBytes(network(100, shape.wire, plainTarget, 0), 1<<20, 0)
		unlimited := mustSolve(t, p, 0)
		p.MaxBytes = new(unlimited.Bytes / 2)
		s := mustSolve(t, p, 0)
		checkPlan(t, p, s)
		if !s.Optimal || s.Bytes > *p.MaxBytes || s.Cost <= unlimited.Cost {
			t.Errorf("%s: %d bytes at cost %v with LowerBound %v, want a proof within %d", shape.name, s.Bytes, s.Cost, s.LowerBound, *p.MaxBytes)
		}
	}
}

// A context that is done from its nth use on.
type fuse struct {
	context.Context
	left *int
}

func (f fuse) Err() error {
	*f.left--
	if *f.left < 0 {
		return context.Canceled
	}
	return nil
}

func TestMaxBytesIsCancelledAtEveryStage(t *testing.T) {
	p := withBytes(network(30, residual, plainTarget, 0), 1000, 0)
	p.MaxBytes = new(mustSolve(t, p, 0).Bytes / 2)
	for stage := 0; ; stage++ {
		left := stage
		_, err := SolveContext(fuse{t.Context(), &left}, p, Options{})
		if left >= 0 && err == nil && stage > 3 {
			return
		}
		if !errors.Is(err, context.Canceled) || left != -1 {
			t.Fatalf("at stage %d: error = %v after %d further stages", stage, err, -1-left)
		}
	}
}

func TestBytesInFiles(t *testing.T) {
	file := func(maxBytes, bytes string) string {
		return `{"max_bytes":` + maxBytes + `,"tensors":[],"nodes":[{"name":"n","choices":[{"cost":1,"bytes":` + bytes + `},{"cost":2}]}]}`
	}
	for _, c := range []struct {
		maxBytes, bytes string
		choice          int
	}{{"1000", "1e3", 0}, {`"999"`, "1000.0", 1}, {"0", "1", 1}, {"null", "1", 0}, {"1e30", "1e13", 0}} {
		p := mustRead(t, mustWrite(t, mustRead(t, file(c.maxBytes, c.bytes))))
		if s := mustSolve(t, p, 0); s.Choices[0] != c.choice {
			t.Errorf("%+v: got choice %d", c, s.Choices[0])
		}
	}
	for text, want := range map[string]string{
		file("-1", "0"):     "the limit of -1 bytes is negative",
		file(`"1MiB"`, "0"): `max_bytes: unexpected string "1MiB"`,
		file("1", "0.5"):    `node "n": unexpected fraction 0.5 in choices.bytes`,
		file("1", "-2"):     `node "n": choice 0: -2 bytes: none may be negative, and a plan's may add up to at most 1e+13`,
	} {
		_, err := ReadProblem(strings.NewReader(text))
		checkError(t, err, want)
	}
}
