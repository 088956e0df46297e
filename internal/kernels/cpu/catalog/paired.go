package catalog

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Paired products take three terms of a sum in two multiply-adds and two adds: see codegen/paired.go.

const (
	pairedLanes = 16
	// leastPairedChannels is the fewest, in or out, that can pay for scaling the input.
	leastPairedChannels = 16
	// maxPairedDepth keeps the error under 1e-5 even where two paired inputs outweigh all the others.
	maxPairedDepth = 4608
)

func paired() family {
	f := convolution("paired", dense)
	f.suits = func(t *task.Task) bool {
		op := t.Op.(task.Conv)
		taps := op.Taps()
		return suitsPairs(t, &op) && (taps == 1 || op.Inputs%pairedLanes == 0) && op.Inputs*taps <= maxPairedDepth
	}
	f.paired, f.prepare, f.knobs = true, preparePairs, &pairedKnobs
	f.fits = func(p *Pipeline, s Stage) bool { return p.withVectors(s, 0) }
	f.cycles = func(s *Stage) float64 { return s.pairedCycles() + s.epilogueCycles() }
	return f
}

// pairedWinograd has up to 1.4 times the error of the plain one, as twice the channels would.
func pairedWinograd(name Family, tile int) family {
	f := winograd(name, tile)
	f.suits = func(t *task.Task) bool {
		op := t.Op.(task.Conv)
		if !suitsPairs(t, &op) || op.Inputs*op.Planes() > maxPairedDepth || op.Planes() > 1 && op.Inputs%pairedLanes != 0 {
			return false
		}
		op.Inputs *= 2
		return suitsWinograd(t, &op, tile)
	}
	f.paired, f.prepare, f.knobs = true, preparePairs, &pairedKnobs
	return f
}

func suitsPairs(t *task.Task, op *task.Conv) bool {
	return op.Groups == 1 && !op.Picks && t.In[0].DType == formats.Float32 && !t.Exact() && min(op.Inputs, op.Outputs) >= leastPairedChannels
}

func preparePairs(s *Stage) bool {
	return s.Lanes == pairedLanes && s.traits.Splats && s.traits.Branches
}

// IsPaired reports whether the stage's products are paired.
func (s *Stage) IsPaired() bool { return s.family().paired }

// PairedDepth returns the terms of each of a paired stage's sums.
func (s *Stage) PairedDepth() int {
	op := s.Op.(task.Conv)
	if s.IsWinograd() {
		return op.Inputs * op.Planes()
	}
	return op.Inputs * op.Taps()
}

// maxPairedMR leaves registers for three rows of weights, three inputs and two sums.
func (s *Stage) maxPairedMR(vectors int) int {
	return (s.traits.Vecs - max(3*vectors+5, s.Temps)) / vectors
}

var pairedKnobs = knobRules{
	fit: func(s *Stage) bool {
		return s.NR >= 1 && s.NR <= 3 && s.MR >= 1 && s.MR <= s.maxPairedMR(s.NR) && s.blockFits()
	},
	choose: func(s *Stage, core Core) {
		s.MC = s.pairedMC(core.Caches)
		// A core that takes a vector in two passes has the loads to spare, and broadcasts in its adders.
		if s.inTwoPasses(core) {
			s.NR, s.MR, s.Splat = 2, min(8, s.maxPairedMR(2)), true
			return
		}
		width := s.pairedWidth()
		if core.AnySize {
			width = manyPixels
		}
		best := slices.MinFunc(s.pairedTiles(width), byCycles)
		s.NR, s.MR = best.vectors, best.columns
	},
	variants: func(s *Stage) (changes []func(s *Stage)) {
		for _, tile := range s.pairedTiles(s.pairedWidth()) {
			changes = append(changes, func(s *Stage) { s.NR, s.MR = tile.vectors, tile.columns })
		}
		return append(append(changes, blockVariants(s)...), func(s *Stage) { s.Splat = !s.Splat })
	},
}

// pairedTiles has no wider ones, whose weights would come from L2 faster than it gives them. So would three
// vectors of them, beside deep rows that come from there too.
func (s *Stage) pairedTiles(width int) (all []registerTile) {
	const deep = 768
	for _, vectors := range []int{2, 3} {
		if vectors > 2 && s.PairedDepth() > deep {
			break
		}
		columns := s.maxPairedMR(vectors)
		all = append(all, registerTile{vectors, columns, s.pairedProductCycles(vectors, columns, width)})
	}
	return all
}

// pairedMC keeps a block's scaled inputs in L1 if the weights stay in L2, as defaultMC does.
func (s *Stage) pairedMC(caches Caches) int {
	if s.IsWinograd() {
		return s.defaultMC(caches)
	}
	const wholeTiles = 30
	room, pixel := caches.L1/2, 4*(s.PairedDepth()+pairedLanes)
	if s.WeightBytes() > caches.L2/4 || room/pixel < wholeTiles {
		room = caches.L2 * 2 / 5
	}
	least := 1
	if s.WeightBytes() > caches.L2 { // another pass over those costs more than rows from beyond L2
		least = 2
	}
	return min(max(room/pixel/wholeTiles, least), 8) * wholeTiles
}

// pairedCycles returns the cycles of scaling the inputs and of the products.
func (s *Stage) pairedCycles() float64 {
	const perVector, perRow = 3.8, 7
	rows := float64(s.Out.Shape[task.N] * s.pixels())
	return s.pairedProductCycles(s.NR, s.MR, s.pairedWidth()) + rows*(perRow+perVector*float64(task.CeilDiv(s.PairedDepth(), pairedLanes)))
}

// pairedWidth returns the pixels or Winograd tiles of a cache block.
func (s *Stage) pairedWidth() int {
	switch {
	case s.batchIsRow():
		return min(s.Out.Shape[task.N], s.MC)
	case s.IsWinograd():
		slices, tiles := s.WinogradBlock()
		return slices * min(s.pixels(), tiles)
	}
	return min(s.pixels(), s.MC)
}

func (s *Stage) pairedProductCycles(vectors, columns, width int) float64 {
	depth := s.PairedDepth()
	steps := float64(depth)/3 + 0.17*float64(task.CeilDiv(depth%(3*pairedLanes), pairedLanes))
	tiles := task.CeilDiv(width, columns)
	pixels := float64(width) / float64(tiles)
	tile := func(vectors int) float64 {
		accumulators, loads := float64(vectors)*pixels, 3*(float64(vectors)+pixels)
		return steps*(max(accumulators, loads/issueWidth, 2*latency)+0.085*loads) + 1.5*accumulators + 4
	}
	cycles := float64(s.vectors()/vectors) * tile(vectors)
	if s.vectors()%vectors > 0 {
		cycles += tile(s.vectors() % vectors)
	}
	return cycles * float64(s.Out.Shape[task.N]*s.pixels()) / pixels
}
