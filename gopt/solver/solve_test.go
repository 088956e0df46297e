package solver

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"testing"
)

func mustSolve(tb testing.TB, p *Problem, budget int) *Solution {
	tb.Helper()
	s, err := Solve(p, Options{Budget: budget})
	if err != nil {
		tb.Fatal(err)
	}
	return s
}

// checkSolve checks that the default budget proves the optimum, and that
// smaller ones claim nothing false.
func checkSolve(t *testing.T, p *Problem, optimum float64, budgets ...int) {
	t.Helper()
	s := mustSolve(t, p, 0)
	checkClaims(t, p, s, optimum)
	if !s.Optimal || optimum == math.Trunc(optimum) && s.Cost != optimum {
		t.Fatalf("Cost = %v with LowerBound %v, want a proof of %v", s.Cost, s.LowerBound, optimum)
	}
	for _, budget := range budgets {
		checkClaims(t, p, mustSolve(t, p, budget), optimum)
	}
}

func checkInfeasible(t *testing.T, p *Problem) {
	t.Helper()
	_, solveErr := Solve(p, Options{})
	_, greedyErr := Greedy(p)
	for _, err := range []error{solveErr, greedyErr} {
		if _, ok := errors.AsType[*InfeasibleError](err); !ok {
			t.Fatalf("error = %v, want an InfeasibleError", err)
		}
	}
}

func checkAgainstBruteForce(t *testing.T, p *Problem) {
	t.Helper()
	o := newOracle(p)
	optimum := o.bruteForce()
	if math.IsInf(optimum, 1) {
		checkInfeasible(t, p)
		return
	}
	checkSolve(t, p, optimum, 1, 200, 600)
	greedy, err := Greedy(p)
	if err != nil {
		t.Fatal(err)
	}
	checkPlan(t, p, greedy)
	if want := o.price(greedy.Choices); !near(greedy.Cost, want) {
		t.Fatalf("Greedy's Cost = %v, but its choices can be served for %v", greedy.Cost, want)
	}
}

// forSeeds runs a check for each seed, and names the one that fails.
func forSeeds(t *testing.T, count uint64, check func(seed uint64)) {
	var seed uint64
	defer func() {
		if seed < count {
			t.Logf("seed %d", seed)
		}
	}()
	for ; seed < count; seed++ {
		check(seed)
	}
}

func TestSolveMatchesBruteForce(t *testing.T) {
	for _, f := range populations {
		t.Run(f.name, func(t *testing.T) {
			forSeeds(t, 600, func(seed uint64) { checkAgainstBruteForce(t, f.draw(seed)) })
		})
	}
}

// With more labels than a fan has groups, the bounds are loose and only the
// search can find the exact cost.
func TestSolveWithGroupedLabels(t *testing.T) {
	f := population{nodes: 7, labels: maxGroups + 3, choices: 3, relayouts: 0.25, crowded: true, cost: wholeBelow(100)}
	forSeeds(t, 40, func(seed uint64) { checkAgainstBruteForce(t, f.draw(seed)) })
}

// Random labels make neighbours disagree, which leaves many regions that must
// grow, merge and fail.
func TestSolveMatchesSweep(t *testing.T) {
	forSeeds(t, 60, func(seed uint64) {
		rng := rand.New(rand.NewPCG(seed, 2))
		p := network(120, tangled(4), target{formats: 4, kernels: 1, scale: 100}, seed)
		for _, n := range p.Nodes {
			for c := range n.Choices {
				if seed%2 == 1 {
					n.Choices[c].Inputs = drawIndices(rng, len(n.Inputs), len(p.Labels))
				}
				if seed%3 != 0 {
					n.Choices[c].Cost = float64(rng.IntN(20)) / float64(seed%3*2-1) // whole, or thirds
				}
			}
		}
		checkSolve(t, p, newOracle(p).sweep(), 1, 4_000, 8_000, 16_000)
	})
}

var shapes = []struct {
	name string
	wire wiring
}{
	{"residual", residual},
	{"forked", forked},
	{"dense", dense},
	{"grid", grid(14)},
	{"tangled", tangled(40)},
	{"hub", hub},
}

func TestSolveProvesWideNetworks(t *testing.T) {
	for _, shape := range shapes {
		for _, tg := range []target{plainTarget, richTarget} {
			t.Run(fmt.Sprintf("%s/%d_formats", shape.name, tg.formats), func(t *testing.T) {
				forSeeds(t, 3, func(seed uint64) {
					p := network(200, shape.wire, tg, seed)
					s := mustSolve(t, p, 0)
					checkPlan(t, p, s)
					if !s.Optimal {
						t.Fatalf("Cost = %v with LowerBound %v, want a proof", s.Cost, s.LowerBound)
					}
					checkClaims(t, p, mustSolve(t, p, 20_000), s.Cost)
				})
			})
		}
	}
}

func TestSolveStatesItsGap(t *testing.T) {
	p := network(80, dense, vastTarget, 0)
	s := mustSolve(t, p, 1_000_000)
	checkPlan(t, p, s)
	if gap := 1 - s.LowerBound/s.Cost; s.Optimal || gap <= 0 || gap > 0.03 {
		t.Errorf("Optimal = %v with a gap of %.2f%%, want no proof and at most 3%%", s.Optimal, 100*gap)
	}
}

// The first plan fuses both sides of some diamonds with their join. Mending that
// must not wait for the search, which the dense blocks before them keep busy.
func TestSolveFindsAPlanWithoutSearching(t *testing.T) {
	p := network(900, func(i int, rng *rand.Rand) []int {
		if i < 300 {
			return dense(i, rng)
		}
		return forked(i, rng)
	}, richTarget, 0)
	if spent := statesSpent(t, p, 1); spent > 100_000 {
		t.Errorf("spent %d states to find a first plan", spent)
	}
	checkPlan(t, p, mustSolve(t, p, 1))
}

func statesSpent(t *testing.T, p *Problem, budget int64) int64 {
	t.Helper()
	s, err := newSolver(p, budget, 0)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := s.run(); err != nil {
		t.Fatal(err)
	}
	return s.steps / stepsPerState
}

func TestSolveKeepsToItsBudget(t *testing.T) {
	const budget = 300_000
	if spent := statesSpent(t, network(80, dense, vastTarget, 0), budget); spent < budget || spent > budget*5/4 {
		t.Errorf("spent %d states of %d", spent, budget)
	}
}

func TestSolveRepeatsAndChangesNothing(t *testing.T) {
	build := func() *Problem { return network(200, tangled(40), richTarget, 0) }
	p := build()
	for _, budget := range []int{0, 20_000} {
		if !reflect.DeepEqual(mustSolve(t, p, budget), mustSolve(t, p, budget)) {
			t.Errorf("two solutions with budget %d differ", budget)
		}
	}
	if !reflect.DeepEqual(p, build()) {
		t.Error("the problem has changed")
	}
}

func TestWorkAndMemoryAreLinear(t *testing.T) {
	measure := func(nodes int) (states, bytes float64) {
		p := network(nodes, tangled(8), plainTarget, 0)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		spent := statesSpent(t, p, 0)
		runtime.ReadMemStats(&after)
		return float64(spent), float64(after.TotalAlloc - before.TotalAlloc)
	}
	fewStates, fewBytes := measure(2_000)
	manyStates, manyBytes := measure(20_000)
	if states, bytes := manyStates/fewStates, manyBytes/fewBytes; states > 12 || bytes > 12 {
		t.Errorf("ten times the nodes take %.1f times the states and %.1f times the memory", states, bytes)
	}
}

func TestSolveEmptyProblem(t *testing.T) {
	if s := mustSolve(t, new(Problem), 0); s.Cost != 0 || !s.Optimal {
		t.Errorf("got %+v, want a proof of cost 0", s)
	}
}
