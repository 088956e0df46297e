package solver

import (
	"fmt"
	"testing"
)

func benchmarkSolve(b *testing.B, name string, wire wiring, tg target, sizes ...int) {
	for _, nodes := range sizes {
		b.Run(fmt.Sprintf("%s/%d", name, nodes), func(b *testing.B) {
			p := network(nodes, wire, tg, 0)
			b.ReportAllocs()
			var s *Solution
			for b.Loop() {
				s = mustSolve(b, p, 0)
			}
			b.ReportMetric(100*(1-s.LowerBound/s.Cost), "%gap")
		})
	}
}

func BenchmarkShapes(b *testing.B) {
	for _, shape := range shapes {
		benchmarkSolve(b, shape.name, shape.wire, richTarget, 200, 10_000)
	}
}

func BenchmarkScaling(b *testing.B) {
	benchmarkSolve(b, "residual", residual, plainTarget, 2_000, 20_000, 200_000)
	benchmarkSolve(b, "tangled", tangled(40), plainTarget, 2_000, 20_000, 200_000)
}
