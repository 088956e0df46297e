package profiles

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/dynamic"
)

// dynamic offers the kernel for a node whose shapes depend on values. It works row-major on the CPU.
// Its time is not known before a run, so each operator is taken to meet every box that might pass:
// as many as the longest axis of an input.
func (s *Site) dynamic() Kernel {
	const perOperator, perBox, perElement = 15, 0.005, 0.001 // microseconds
	inOtherFormat := slices.ContainsFunc(slices.Concat(s.In, s.Out), func(t graph.Type) bool { return t.Format != formats.NCHW })
	if s.Device != graph.CPU || s.From != graph.CPU || s.FusedIn || s.FusedOut || inOtherFormat && s.Op.Kind() != graph.RelayoutKind {
		return Kernel{}
	}
	boxes := 0
	for _, t := range s.In {
		for _, extent := range t.Shape {
			boxes = max(boxes, extent)
		}
	}
	cost := perOperator + perBox*float64(boxes)
	if subgraph, ok := s.Op.(dynamic.Subgraph); ok {
		cost *= float64(subgraph.Operators())
	}
	for _, t := range s.In {
		cost += perElement * float64(t.Shape.Size())
	}
	return Kernel{Name: Dynamic, Cost: min(cost, hopeless)}
}
