package dag

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

func TestOrderOrCycle(t *testing.T) {
	random, orders, cycles := rand.New(rand.NewPCG(1, 1)), 0, 0
	for range 1000 {
		reads := make([][]int, 1+random.IntN(8))
		for range random.IntN(len(reads) + 1) {
			n := random.IntN(len(reads))
			reads[n] = append(reads[n], random.IntN(len(reads)))
		}
		order, cycle := Order(len(reads), func(n int) []int { return reads[n] })
		for i, n := range cycle {
			if !slices.Contains(reads[cycle[(i+1)%len(cycle)]], n) || n < cycle[0] {
				t.Fatalf("%v: %v is not a cycle from its lowest node", reads, cycle)
			}
		}
		if cycle != nil {
			cycles++
			continue
		}
		orders++
		for n, sources := range reads {
			at := slices.Index(order, n)
			if at < 0 || slices.ContainsFunc(sources, func(source int) bool { return !slices.Contains(order[:at], source) }) {
				t.Fatalf("%v: node %d is out of place in %v", reads, n, order)
			}
		}
	}
	if min(orders, cycles) < 100 {
		t.Errorf("%d orders and %d cycles are too few", orders, cycles)
	}
}

func TestDescribe(t *testing.T) {
	_, ring := Order(9, func(n int) []int { return []int{(n + 8) % 9} })
	if got, want := Describe(ring, strconv.Itoa), `"0" -> "1" -> "2" -> "3" -> "4" -> "5" -> 3 more -> "0"`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
