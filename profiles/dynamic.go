package profiles

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
)

// dynamic offers the kernel for a node whose shapes depend on values. It works row-major on the CPU.
// Its time is not known before a run, and is taken to be that of reading the inputs once in plain Go.
func (s Site) dynamic() []Kernel {
	const overhead, perElement = 20, 0.001 // microseconds
	inOtherFormat := slices.ContainsFunc(slices.Concat(s.In, s.Out), func(t graph.Type) bool { return t.Format != formats.NCHW })
	if s.Device != graph.CPU || s.From != graph.CPU || s.FusedIn || s.FusedOut || inOtherFormat && s.Op.Kind() != graph.RelayoutKind {
		return nil
	}
	cost := float64(overhead)
	for _, t := range s.In {
		cost += perElement * float64(t.Shape.Size())
	}
	return []Kernel{{Dynamic, min(cost, hopeless)}}
}
