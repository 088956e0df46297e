package catalog

import (
	"cmp"
	"slices"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

const (
	maxNR = 6
	maxMR = 28
	maxMC = 1 << 16
)

// MaxMR returns the most pixels that a GEMM tile of so many vectors has registers for.
func (s *Stage) MaxMR(vectors int) int {
	traits := s.traits
	for columns := min(maxMR, traits.Vecs/vectors); columns > 0; columns-- {
		operands := min(vectors, columns) + 1
		if traits.ByLane {
			operands = vectors + columns
		} else if s.KR == 2 && s.SumsIntegers() {
			operands++ // for the 16-bit products
		}
		if vectors*columns+max(operands, s.Temps) <= traits.Vecs && (!traits.ByLane || columns <= 8) {
			return columns
		}
	}
	return 0
}

var gemmKnobs = knobRules{fit: gemmKnobsFit, choose: chooseGEMMKnobs, variants: gemmVariants}

func gemmKnobsFit(s *Stage) bool {
	return s.NR >= 1 && s.NR <= maxNR && s.MR >= 1 && s.MR <= s.MaxMR(s.NR) && s.blockFits()
}

func (s *Stage) blockFits() bool {
	return s.MC >= 1 && s.MC <= maxMC && !s.Looped && (!s.Splat || s.IsPaired()) && (!s.Halves || s.suitsHalves())
}

// manyPixels is a row that tiles of any size divide about evenly.
const manyPixels = 360

// suitsHalves reports whether a convolution's last vector could serve two pixels. A lone vector would gain
// nothing, since it waits for its loads.
func (s *Stage) suitsHalves() bool {
	op, convolves := s.Op.(task.Conv)
	rest := op.Outputs % s.Lanes
	return convolves && op.Groups == 1 && !op.Window[0].Transposed && op.Outputs > s.Lanes && rest > 0 && rest <= s.Lanes/2 &&
		s.KR == 1 && s.Lanes == 16 && !s.IsPaired() && s.Family != AMX
}

func chooseGEMMKnobs(s *Stage, core Core) {
	// The blend that joins two pixels is free only in a pipe that does not multiply.
	s.MC, s.Halves = s.defaultMC(core.Caches), core.Adders && !s.inTwoPasses(core) && s.suitsHalves()
	p, tiles := s.gemm(), make([]registerTile, 0, 8)
	if core.AnySize {
		p.width = manyPixels
	}
	if s.inTwoPasses(core) || s.Lanes == 16 && s.KR == 1 && !s.IsWinograd() && p.depth(1) <= 40 {
		tiles = p.smallTiles(tiles)
	} else {
		tiles = p.registerTiles(tiles)
	}
	best := slices.MinFunc(tiles, byCycles)
	s.NR, s.MR = best.vectors, best.columns
}

// registerTile is an NR and an MR, and the cycles that it would take.
type registerTile struct {
	vectors, columns int
	cycles           float64
}

func byCycles(a, b registerTile) int { return cmp.Compare(a.cycles, b.cycles) }

// registerTiles appends the shapes that fill the registers, and those that just hide the latency.
func (p *gemm) registerTiles(all []registerTile) []registerTile {
	for _, vectors := range []int{2, 3, 4, 1} {
		most, least := p.MaxMR(vectors), task.CeilDiv(issueWidth*latency, vectors)
		for i, columns := range []int{most, least} {
			if vectors <= p.vectors() && columns > 0 && (i == 0 || least < most) {
				all = append(all, registerTile{vectors, columns, p.cycles(vectors, columns)})
			}
		}
	}
	return all
}

// fewAccumulators makes a GEMM tile whose stores the next one's products hide.
const fewAccumulators = 12

// smallTiles appends the shapes for a core that takes a vector in two passes, and so has time for
// more loads. The shorter K is, the more of the time goes to stores, which small tiles hide.
func (p *gemm) smallTiles(all []registerTile) []registerTile {
	const shortK = 96
	accumulators, widest := 18, 4
	if p.depth(1) <= shortK {
		accumulators, widest = fewAccumulators, 3
	}
	for _, vectors := range []int{3, 4, 2, 1} {
		columns := p.EdgeMR(vectors, accumulators)
		if vectors <= min(widest, p.vectors()) && columns > 0 {
			all = append(all, registerTile{vectors, columns, p.cycles(vectors, columns)})
		}
	}
	return all
}

// vectors returns how many vectors hold the output's channels.
func (s *Stage) vectors() int { return task.CeilDiv(s.Out.Shape[task.C], s.Lanes) }

// defaultMC keeps a block's inputs in L1 while the weights stay in L2.
// Weights too large for that are streamed, so then the block takes L2 to make few passes.
func (s *Stage) defaultMC(caches Caches) int {
	const wholeTiles = 12
	inputs, outputs := s.In[0].Shape[task.C], s.Out.Shape[task.C]
	if s.IsWinograd() {
		least := 2 * min(s.Op.(task.Conv).Planes(), 3) // the more weights a block passes through, the more tiles must pay for that
		return max(caches.L2/2/(s.winogradPoints()*max(inputs, outputs)*4)/wholeTiles, least) * wholeTiles
	}
	room, pixel := caches.L1/2, inputs*4/s.KR
	if op, ok := s.Op.(task.Conv); ok {
		pixel *= op.Window[1].Stride * op.Window[0].Stride * op.Planes()
	}
	if s.WeightBytes() > caches.L2/4 || room/pixel < 4*wholeTiles {
		room = caches.L2 * 2 / 5
	}
	return min(max(room/pixel/wholeTiles, 4)*wholeTiles, maxMC/wholeTiles*wholeTiles)
}

func gemmVariants(s *Stage) (changes []func(s *Stage)) {
	for _, tile := range s.promisingTiles() {
		changes = append(changes, func(s *Stage) { s.NR, s.MR = tile.vectors, tile.columns })
	}
	return append(append(changes, blockVariants(s)...), func(s *Stage) { s.Halves = !s.Halves })
}

func blockVariants(s *Stage) (changes []func(s *Stage)) {
	for _, block := range []int{s.MC * 2, s.MC / 2, s.MC * 8, s.MC / 8} {
		if (min(block, s.MC) < s.pixels() || s.IsVolume()) && block >= 12 {
			changes = append(changes, func(s *Stage) { s.MC = block })
		}
	}
	return changes
}

// promisingTiles returns the register tiles that are predicted to come close to the best.
func (s *Stage) promisingTiles() []registerTile {
	p := s.gemm()
	tiles := p.registerTiles(nil)
	slices.SortStableFunc(tiles, byCycles)
	tiles = tiles[:min(len(tiles), 4)]
	if s.ISA.Base() == asm.AVX512 {
		tiles = p.smallTiles(tiles[:min(len(tiles), 2)])
	}
	return slices.DeleteFunc(slices.Clone(tiles), func(t registerTile) bool { return t.cycles > 1.12*tiles[0].cycles })
}
