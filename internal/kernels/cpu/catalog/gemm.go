package catalog

import (
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// pixels returns how many pixels or Winograd tiles one image has.
func (s *Stage) pixels() int {
	if !s.IsWinograd() {
		return s.Out.Shape[task.H] * s.Out.Shape[task.W]
	}
	axes := s.WinogradAxes()
	return task.CeilDiv(s.Out.Shape[task.H], axes[0].Outputs) * task.CeilDiv(s.Out.Shape[task.W], axes[1].Outputs)
}

// batchIsRow reports whether images of one pixel go through a GEMM together.
func (s *Stage) batchIsRow() bool { return s.pixels() == 1 && !s.IsVolume() }

// gemm is the matrix product that a stage comes down to.
type gemm struct {
	*Stage
	// width is how many pixels follow each other in a row of tiles, and total how many there are.
	width, total int
	// taps is how many of them each input meets, on average.
	taps            float64
	inputs, outputs int // of one group
	groups          int
}

func (s *Stage) gemm() gemm {
	shape, pixels := s.Out.Shape, s.pixels()
	p := gemm{s, shape[task.W], shape[task.N] * pixels, 1, s.In[0].Shape[task.C], shape[task.C], 1}
	op, convolves := s.Op.(task.Conv)
	if !convolves {
		return p
	}
	p.inputs, p.outputs, p.groups = op.Inputs/op.Groups, op.Outputs/op.Groups, op.Groups
	point := op.Window == task.Point
	switch {
	case point && s.batchIsRow():
		p.width = shape[task.N]
	case s.IsWinograd():
		slices, tiles := s.WinogradBlock()
		p.width, p.taps = min(pixels, tiles), s.planes()
		if op.Depth == task.Point[0] {
			p.width *= slices
		}
	case point:
		p.width, p.taps = min(pixels, s.MC), s.planes()
	default:
		p.width, p.taps = task.CeilDiv(p.width, op.Window[1].Period()), s.taps(op.Window)
	}
	return p
}

// vectors returns how many vectors hold the N of the GEMM.
func (p *gemm) vectors() int { return task.CeilDiv(p.outputs*p.groups, p.Lanes) }

// depth returns how many multiply-adds go to each accumulator: the K of the GEMM, over KR.
func (p *gemm) depth(vectors int) float64 {
	inputs := p.inputs
	if p.groups > 1 {
		spanned := task.CeilDiv(vectors*p.Lanes, p.outputs)
		inputs = min(task.RoundUp(spanned*inputs, p.In[0].Block*p.KR), p.groups*inputs)
	}
	return float64(task.CeilDiv(inputs, p.KR)) * p.taps
}

// cycles returns the cycles for the whole product, in register tiles of that size.
func (p *gemm) cycles(vectors, columns int) float64 {
	traits, width, depth := p.traits, p.width, p.depth(vectors)
	tile := func(vectors, pixels int, last bool) float64 {
		accumulators, loads := float64(vectors*pixels), float64(vectors+pixels)
		products := accumulators
		if last && p.Halves && vectors > 1 {
			products, loads = products-float64(pixels/2), loads+1
		}
		if traits.ByLane {
			loads -= 0.75 * float64(pixels)
		}
		step := max(products, 1.15*loads, issueWidth*latency)/issueWidth + 0.015*loads
		switch {
		case !p.SumsIntegers():
		case p.KR == 2 && traits.ByLane:
			step *= 2
		case p.KR == 2 && !traits.Quads: // a multiply, and an add that takes one cycle
			step = (2*accumulators + 0.7*loads) / 3.6
		}
		// With few registers, a tile that has more accumulators than it needs to hide latency leaves the
		// multipliers idle while it stores them.
		if accumulators > issueWidth*latency && traits.Vecs <= 16 && p.KR == 1 {
			return depth*step + 2.2*accumulators
		}
		if accumulators <= issueWidth*latency { // with no slack, every late load is lost time
			step *= 1.025
		}
		return depth*step + 0.8*accumulators + 1
	}
	perPixel := func(vectors, columns int, last bool) (cycles float64) {
		tiles := task.CeilDiv(width, max(columns, 1))
		narrow, wide := width/tiles, width%tiles
		return (float64(tiles-wide)*tile(vectors, narrow, last) + float64(wide)*tile(vectors, narrow+1, last)) / float64(width)
	}
	whole := (p.vectors() - 1) / vectors
	rest, edge := p.vectors()-whole*vectors, columns
	if rest < vectors {
		edge = p.EdgeMR(rest, vectors*columns)
	}
	cycles := perPixel(rest, edge, true)
	if whole > 0 {
		cycles += float64(whole) * perPixel(vectors, columns, false)
	}
	return float64(p.total) * cycles
}

// gemmCycles returns the cycles of the stage's GEMM with its own knobs.
func (s *Stage) gemmCycles() float64 {
	p := s.gemm()
	return p.cycles(s.NR, s.MR)
}

// HalfVectorShare returns the share of a GEMM's products whose vector is at most half full.
func (s *Stage) HalfVectorShare() float64 {
	_, attends := s.Op.(task.Attention)
	rest := s.Out.Shape[task.C] % s.Lanes
	if !s.family().broadcasts || attends || s.PhasesFitLanes() || rest == 0 || rest > s.Lanes/2 {
		return 0
	}
	return 1 / float64(s.vectors())
}

// EdgeMR returns the pixels in a last, narrower tile that is to have about so many accumulators.
func (s *Stage) EdgeMR(vectors, accumulators int) int {
	return min(task.CeilDiv(accumulators, vectors), s.MaxMR(vectors))
}
