package catalog

import (
	"cmp"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Caches holds the sizes, in bytes, that cache blocks and line buffers are fitted to.
type Caches struct {
	L1, L2 int
}

// Core is what the default knobs depend on.
type Core struct {
	Caches
	// PipeLanes is the floats that a pipe takes in a cycle, or 0 if it takes any vector whole.
	PipeLanes int
}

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

// WindowTaps returns how many taps of a row a sliding window holds the weights of at once.
func (s *Stage) WindowTaps() int {
	op, weighted := s.Op.(task.Conv)
	if s.Looped {
		return 1
	}
	if !weighted {
		return maxKernel
	}
	width, most := op.Window[1].Kernel, s.traits.Vecs/2-1
	return task.CeilDiv(width, task.CeilDiv(width, most))
}

// maxWindowMR returns the most pixels that a sliding window's tile has registers for.
func (s *Stage) maxWindowMR() int {
	operands := 1
	if s.Family == Depthwise {
		operands += s.WindowTaps()
	}
	if s.KR > 1 {
		operands++
	}
	return s.traits.Vecs - max(operands, s.Temps)
}

func (s *Stage) slidesWindow() bool { return s.Family == Depthwise || s.Family == Pool }

func (s *Stage) knobsFit() bool {
	switch {
	case s.slidesWindow():
		return s.NR >= 1 && s.MR >= 1 && s.MR <= s.maxWindowMR() && s.MC == 0
	case !s.isGEMM() && !s.IsWinograd():
		return s.Knobs == Knobs{}
	case s.Family == AMX:
		return s.NR == amxNR && s.MR == amxMR && s.MC >= 1 && s.MC <= maxMC && !s.Looped
	}
	return s.NR >= 1 && s.NR <= maxNR && s.MR >= 1 && s.MR <= s.MaxMR(s.NR) &&
		s.MC >= 1 && s.MC <= maxMC && !s.Looped
}

// Defaults returns each algorithm that can run t on an instruction set, with the knobs that a rule
// gives it. The last is the portable one, which runs anything.
func Defaults(t task.Task, isa asm.ISA, core Core) []Choice {
	families := entryOf(&t).candidates(t)
	var choices []Choice
	for _, family := range families {
		s := Stage{Task: columnAsRow(t), Choice: Choice{Family: family, ISA: isa}}
		if isa == asm.Go || !s.prepare() {
			continue
		}
		s.ISA = s.leastISA()
		s.traits = s.ISA.Traits()
		s.setDefaults(core)
		choices = append(choices, s.Choice)
	}
	return append(choices, Choice{Family: families[0], ISA: asm.Go})
}

// leastISA drops the extensions that the stage does not use, so that its plan runs on more processors.
func (s *Stage) leastISA() asm.ISA {
	if s.Family == AMX || s.Family == Attention && s.ScoreStep() > 0 {
		return s.ISA
	}
	if !s.All(0, func(v *task.View) bool { return v.DType != formats.BFloat16 }) {
		return s.ISA.WithoutAMX()
	}
	if s.Family == Table {
		return s.ISA.ForLookup()
	}
	if s.KR == 4 || s.KR == 2 && s.traits.Quads && !s.traits.SignedQuads {
		return s.ISA.ForDotProducts()
	}
	return s.ISA.Family()
}

func (s *Stage) setDefaults(core Core) {
	// A core that takes a vector in two passes stores a small tile while it multiplies the next.
	const shortTile = 8
	inTwoPasses := core.PipeLanes > 0 && core.PipeLanes < s.traits.Lanes
	switch {
	case s.slidesWindow():
		s.NR, s.MR = s.Out.Block/s.Lanes, s.maxWindowMR()
		if s.Temps > 3 { // leave a long post-op the registers to work on several vectors at once
			s.MR = min(s.MR, s.traits.Vecs/2+1)
		}
		if inTwoPasses && s.Out.Shape[task.W] > 2*shortTile && !s.In[0].DType.IsByte() {
			s.MR = min(s.MR, shortTile)
		}
		if s.Out.Block == 1 {
			s.NR = 1
			if s.Out.Adjacent(task.C) {
				s.NR = s.vectors()
			}
		}
	case s.Family == Attention:
		s.setAttentionDefaults(core.Caches)
		if inTwoPasses {
			s.MR = task.CeilDiv(fewAccumulators, s.NR)
		}
	case s.Family == AMX:
		s.Knobs = Knobs{NR: amxNR, MR: amxMR, MC: s.amxMC(core.Caches)}
	case s.isGEMM() || s.IsWinograd():
		s.MC = s.defaultMC(core.Caches)
		p, tiles := s.gemm(), make([]registerTile, 0, 8)
		if inTwoPasses {
			tiles = p.smallTiles(tiles)
		} else {
			tiles = p.registerTiles(tiles)
		}
		best := slices.MinFunc(tiles, byCycles)
		s.NR, s.MR = best.vectors, best.columns
	}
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
		if columns := p.EdgeMR(vectors, accumulators); vectors <= min(widest, p.vectors()) && columns > 0 {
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
		return max(caches.L2/2/(s.winogradPoints()*max(inputs, outputs)*4)/wholeTiles, 2) * wholeTiles
	}
	room, pixel := caches.L1/2, inputs*4/s.KR
	if op, ok := s.Op.(task.Conv); ok {
		pixel *= op.Window[1].Stride * op.Window[0].Stride
	}
	if s.WeightBytes() > caches.L2/4 || room/pixel < 4*wholeTiles {
		room = caches.L2 * 2 / 5
	}
	return min(max(room/pixel/wholeTiles, 4)*wholeTiles, maxMC/wholeTiles*wholeTiles)
}

// Variants returns other knobs for a choice that are worth timing. Some may not fit.
func Variants(t task.Task, c Choice) []Choice {
	s := Stage{Task: columnAsRow(t), Choice: c}
	if c.ISA == asm.Go || c.Knobs == (Knobs{}) || !s.prepare() {
		return nil
	}
	var variants []Choice
	try := func(change func(s *Stage)) {
		v := s
		change(&v)
		if v.Choice != c && v.knobsFit() && !slices.Contains(variants, v.Choice) {
			variants = append(variants, v.Choice)
		}
	}
	if s.Family == Attention {
		for _, change := range attentionVariants(&s) {
			try(change)
		}
		return variants
	}
	if s.slidesWindow() {
		for _, vectors := range []int{1, 2, 4, s.vectors()} {
			try(func(s *Stage) { s.NR = min(vectors, s.vectors()) })
		}
		for _, columns := range []int{s.maxWindowMR(), 8, 6, 4} {
			if tiles := func(n int) int { return task.CeilDiv(s.Out.Shape[task.W], n) }; tiles(columns) != tiles(c.MR) {
				try(func(s *Stage) { s.MR = columns })
			}
		}
		try(func(s *Stage) {
			s.Looped = !s.Looped
			s.MR = s.maxWindowMR()
		})
		return variants
	}
	if s.Family != AMX {
		for _, tile := range s.promisingTiles() {
			try(func(s *Stage) { s.NR, s.MR = tile.vectors, tile.columns })
		}
	}
	for _, chunk := range []int{c.MC * 2, c.MC / 2, c.MC * 8, c.MC / 8} {
		if min(chunk, c.MC) < s.pixels() && chunk >= 12 {
			try(func(s *Stage) { s.MC = chunk })
		}
	}
	return variants
}

// promisingTiles returns the register tiles that are predicted to come close to the best.
func (s *Stage) promisingTiles() []registerTile {
	p := s.gemm()
	tiles := p.registerTiles(nil)
	slices.SortStableFunc(tiles, byCycles)
	if tiles = tiles[:min(len(tiles), 4)]; s.ISA.Family() == asm.AVX512 {
		tiles = p.smallTiles(tiles[:min(len(tiles), 2)])
	}
	return slices.DeleteFunc(slices.Clone(tiles), func(t registerTile) bool { return t.cycles > 1.12*tiles[0].cycles })
}
