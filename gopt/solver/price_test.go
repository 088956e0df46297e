package solver

import (
	"errors"
	"math"
	"math/rand/v2"
	"testing"
)

func checkPrice(t *testing.T, p *Problem, choices []int) {
	t.Helper()
	want := newOracle(p).price(choices)
	s, err := Price(p, choices)
	if e, ok := errors.AsType[*InfeasibleError](err); ok && math.IsInf(want, 1) {
		if o := newOracle(p); !math.IsInf(o.treeCost(o.needs(choices)[e.Tensor]), 1) {
			t.Fatalf("%v: but that tensor can be served", e)
		}
		return
	}
	if err != nil {
		t.Fatal(err)
	}
	checkPlan(t, p, s)
	if !near(s.Cost, want) {
		t.Fatalf("Cost = %v, want %v", s.Cost, want)
	}
}

func TestPrice(t *testing.T) {
	for _, f := range populations {
		t.Run(f.name, func(t *testing.T) {
			forSeeds(t, 300, func(seed uint64) {
				p := f.draw(seed)
				checkPrice(t, p, make([]int, len(p.Nodes)))
			})
		})
	}
}

// One node wants a tensor in up to 13 labels, which takes both tree algorithms.
func TestLargeTrees(t *testing.T) {
	forSeeds(t, 24, func(seed uint64) {
		rng := rand.New(rand.NewPCG(seed, 3))
		p := &Problem{Labels: make([]string, 13)}
		p.Tensors = []Tensor{population{relayouts: 0.3, cost: wholeBelow(10)}.drawTensor(rng, p)}
		wanted := rng.Perm(len(p.Labels))[:8+seed%6]
		p.Nodes = []Node{
			{Outputs: []int{0}, Choices: []Choice{{Outputs: []int{0}}}},
			{Inputs: make([]int, len(wanted)), Choices: []Choice{{Inputs: wanted}}},
		}
		checkPrice(t, p, []int{0, 0})
		checkAgainstBruteForce(t, p)
	})
}

func TestPriceRejectsBadChoices(t *testing.T) {
	p := readFixture(t)
	_, err := Price(p, []int{0})
	checkError(t, err, "1 choices for 6 nodes")
	_, err = Price(p, []int{0, 9, 0, 0, 0, 0})
	checkError(t, err, `node "stem": choice 9 is out of range: there are 3`)
}
