package catalog

import (
	"cmp"
	"slices"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Caches holds the sizes, in bytes, that tiles and strips are fitted to.
type Caches struct {
	L1, L2 int
}

const (
	maxTileVectors = 6
	maxTileColumns = 28
	maxChunk       = 1 << 16
)

// TileColumns returns the most pixels that a dense tile of so many vectors has registers for.
func (s *Stage) TileColumns(vectors int) int {
	traits := s.traits
	for columns := min(maxTileColumns, traits.Vecs/vectors); columns > 0; columns-- {
		operands := min(vectors, columns) + 1
		if traits.ByLane {
			operands = vectors + columns
		} else if s.Group == 2 {
			operands++ // for the product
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

// windowColumns returns the most pixels that a sliding window's tile has registers for.
func (s *Stage) windowColumns() int {
	operands := 1
	if s.Family == Depthwise {
		operands += s.WindowTaps()
	}
	if s.Group > 1 {
		operands++
	}
	return s.traits.Vecs - max(operands, s.Temps)
}

func (s *Stage) slidesWindow() bool { return s.Family == Depthwise || s.Family == Pool }

func (s *Stage) knobsFit() bool {
	if s.slidesWindow() {
		return s.Vectors >= 1 && s.Columns >= 1 && s.Columns <= s.windowColumns() && s.Chunk == 0
	}
	return s.Vectors >= 1 && s.Vectors <= maxTileVectors && s.Columns >= 1 && s.Columns <= s.TileColumns(s.Vectors) &&
		s.Chunk >= 1 && s.Chunk <= maxChunk && !s.Looped
}

// Defaults returns each algorithm that can run t on an instruction set, with the knobs that a rule
// gives it. The last is the portable one, which runs anything.
func Defaults(t task.Task, isa asm.ISA, caches Caches) []Choice {
	plain := familyOf(&t)
	families := []Family{plain}
	for _, family := range []Family{Winograd2, Winograd4} {
		if op, ok := t.Op.(task.Conv); ok && plain == Direct && winogradFits(&t, op, family) {
			families = append(families, family)
		}
	}
	var choices []Choice
	for _, family := range families {
		s := Stage{Task: t, Choice: Choice{Family: family, ISA: isa}}
		if isa == asm.Go || !s.prepare() {
			continue
		}
		if s.Group != 4 && (s.Group != 2 || !isa.Traits().Quads || isa.Traits().SignedQuads) {
			s.ISA, s.traits = isa.Family(), isa.Family().Traits()
		}
		s.setDefaults(caches)
		choices = append(choices, s.Choice)
	}
	return append(choices, Choice{Family: plain, ISA: asm.Go})
}

func (s *Stage) setDefaults(caches Caches) {
	switch {
	case s.slidesWindow():
		s.Vectors, s.Columns = s.Out.Block/s.Lanes, s.windowColumns()
		if s.Temps > 3 { // leave a long post-op the registers to work on several vectors at once
			s.Columns = min(s.Columns, s.traits.Vecs/2+1)
		}
		if s.Out.Block == 1 {
			s.Vectors = 1
			if s.Out.Adjacent(task.C) {
				s.Vectors = s.vectors()
			}
		}
	case s.dense() || s.WinogradSide() > 0:
		s.Chunk = s.defaultChunk(caches)
		best := slices.MinFunc(s.tiles(make([]tile, 0, 8)), byCycles)
		s.Vectors, s.Columns = best.vectors, best.columns
	}
}

// tile is a shape for a product's tiles, and the cycles that it would take.
type tile struct {
	vectors, columns int
	cycles           float64
}

func byCycles(a, b tile) int { return cmp.Compare(a.cycles, b.cycles) }

// tiles appends the shapes that fill the registers, and those that just hide the latency.
func (s *Stage) tiles(all []tile) []tile {
	p := s.product()
	for _, vectors := range []int{2, 3, 4, 1} {
		most, least := s.TileColumns(vectors), task.CeilDiv(issueWidth*latency, vectors)
		for i, columns := range []int{most, least} {
			if vectors <= s.vectors() && columns > 0 && (i == 0 || least < most) {
				all = append(all, tile{vectors, columns, p.cycles(vectors, columns)})
			}
		}
	}
	return all
}

// vectors returns how many vectors hold the output's channels.
func (s *Stage) vectors() int { return task.CeilDiv(s.Out.Shape[task.C], s.Lanes) }

// WinogradSide returns the side of a Winograd tile's output, or 0.
func (s *Stage) WinogradSide() int {
	switch s.Family {
	case Winograd2:
		return 2
	case Winograd4:
		return 4
	default:
		return 0
	}
}

// defaultChunk keeps a chunk's inputs in the first cache while the weights stay in the second.
// Weights too large for that are streamed, so then the chunk takes the second cache to make few passes.
func (s *Stage) defaultChunk(caches Caches) int {
	const wholeTiles = 12
	inputs, outputs := s.In[0].Shape[task.C], s.Out.Shape[task.C]
	if side := s.WinogradSide(); side > 0 {
		return max(caches.L2/2/((side+2)*(side+2)*max(inputs, outputs)*4)/wholeTiles, 2) * wholeTiles
	}
	room, pixel := caches.L1/2, inputs*4/s.Group
	if op, ok := s.Op.(task.Conv); ok {
		pixel *= op.Window[1].Stride * op.Window[0].Stride
	}
	if s.WeightBytes() > caches.L2/4 || room/pixel < 4*wholeTiles {
		room = caches.L2 * 2 / 5
	}
	return min(max(room/pixel/wholeTiles, 4)*wholeTiles, maxChunk/wholeTiles*wholeTiles)
}

// Variants returns other knobs for a choice that are worth timing. Some may not fit.
func Variants(t task.Task, c Choice) []Choice {
	s := Stage{Task: t, Choice: c}
	if c.ISA == asm.Go || c.Knobs == (Knobs{}) || !s.prepare() {
		return nil
	}
	var variants []Choice
	try := func(change func(s *Stage)) {
		v := s
		if change(&v); v.Choice != c && v.knobsFit() && !slices.Contains(variants, v.Choice) {
			variants = append(variants, v.Choice)
		}
	}
	if s.slidesWindow() {
		for _, vectors := range []int{1, 2, 4, s.vectors()} {
			try(func(s *Stage) { s.Vectors = min(vectors, s.vectors()) })
		}
		for _, columns := range []int{s.windowColumns(), 8, 6, 4} {
			if tiles := func(n int) int { return task.CeilDiv(t.Out.Shape[task.W], n) }; tiles(columns) != tiles(c.Columns) {
				try(func(s *Stage) { s.Columns = columns })
			}
		}
		try(func(s *Stage) {
			s.Looped = !s.Looped
			s.Columns = s.windowColumns()
		})
		return variants
	}
	tiles := s.tiles(nil)
	slices.SortStableFunc(tiles, byCycles)
	for _, tile := range tiles[:min(len(tiles), 4)] {
		if tile.cycles <= 1.12*tiles[0].cycles {
			try(func(s *Stage) { s.Vectors, s.Columns = tile.vectors, tile.columns })
		}
	}
	for _, chunk := range []int{c.Chunk * 2, c.Chunk / 2, c.Chunk * 8, c.Chunk / 8} {
		if min(chunk, c.Chunk) < s.pixels() && chunk >= 12 {
			try(func(s *Stage) { s.Chunk = chunk })
		}
	}
	return variants
}
