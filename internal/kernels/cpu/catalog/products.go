package catalog

import (
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// pixels returns how many pixels, or Winograd tiles, one image has.
func (s *Stage) pixels() int {
	side := max(s.WinogradSide(), 1)
	return task.CeilDiv(s.Out.Shape[task.H], side) * task.CeilDiv(s.Out.Shape[task.W], side)
}

// product is the shape of the matrix product that a stage comes down to.
type product struct {
	*Stage
	// width is how many pixels follow each other in a row of tiles, and total how many there are.
	width, total int
	// taps is how many of them each input meets, on average.
	taps            float64
	inputs, outputs int // of one group
	groups          int
}

func (s *Stage) product() product {
	shape, pixels := s.Out.Shape, s.pixels()
	p := product{s, shape[task.W], shape[task.N] * pixels, 1, s.In[0].Shape[task.C], shape[task.C], 1}
	op, convolves := s.Op.(task.Conv)
	if !convolves {
		return p
	}
	p.inputs, p.outputs, p.groups = op.Inputs/op.Groups, op.Outputs/op.Groups, op.Groups
	switch point := op.Window == task.Point; {
	case point && pixels == 1:
		p.width = shape[task.N]
	case point || s.WinogradSide() > 0:
		p.width = min(pixels, s.Chunk)
	default:
		p.width, p.taps = task.CeilDiv(p.width, op.Window[1].Period()), s.taps(op.Window)
	}
	return p
}

// depth returns how many multiply-adds go to each sum of a tile.
func (p *product) depth(vectors int) float64 {
	inputs := p.inputs
	if p.groups > 1 {
		spanned := task.CeilDiv(vectors*p.Lanes, p.outputs)
		inputs = min(task.RoundUp(spanned*inputs, p.In[0].Block*p.Group), p.groups*inputs)
	}
	return float64(task.CeilDiv(inputs, p.Group)) * p.taps
}

// cycles returns the cycles for all the sums, in such tiles.
func (p *product) cycles(vectors, columns int) float64 {
	traits, width, depth := p.traits, p.width, p.depth(vectors)
	tile := func(vectors, pixels int) float64 {
		sums, loads := float64(vectors*pixels), float64(vectors+pixels)
		if traits.ByLane {
			loads -= 0.75 * float64(pixels)
		}
		step := max(sums, 1.15*loads, issueWidth*latency)/issueWidth + 0.015*loads
		switch {
		case p.Group == 2 && traits.ByLane:
			step *= 2
		case p.Group == 2 && !traits.Quads: // a multiply, and an add that takes one cycle
			step = (2*sums + 0.7*loads) / 3.6
		}
		// With few registers, a tile that has more sums than it needs to hide latency leaves the
		// multipliers idle while it stores them.
		if sums > issueWidth*latency && traits.Vecs <= 16 && p.Group == 1 {
			return depth*step + 2.2*sums
		}
		if sums <= issueWidth*latency { // with no slack, every late load is lost time
			step *= 1.025
		}
		return depth*step + 0.8*sums + 1
	}
	perPixel := func(vectors, columns int) (cycles float64) {
		tiles := task.CeilDiv(width, max(columns, 1))
		narrow, wide := width/tiles, width%tiles
		return (float64(tiles-wide)*tile(vectors, narrow) + float64(wide)*tile(vectors, narrow+1)) / float64(width)
	}
	cycles := float64(p.vectors()/vectors) * perPixel(vectors, columns)
	if rest := p.vectors() % vectors; rest > 0 {
		cycles += perPixel(rest, p.RestColumns(rest, vectors*columns))
	}
	return float64(p.total) * cycles
}

// productCycles returns the cycles of the stage's product in its own tiles.
func (s *Stage) productCycles() float64 {
	p := s.product()
	return p.cycles(s.Vectors, s.Columns)
}

// RestColumns returns the pixels in a last, narrower tile that is to have about so many sums.
func (s *Stage) RestColumns(vectors, sums int) int {
	return min(task.CeilDiv(sums, vectors), s.TileColumns(vectors))
}

// manyChannels is the most that a sum can take from blocks as fast as from one pixel.
const manyChannels = 512

func (s *Stage) denseCycles(op task.Conv) float64 {
	products, side := s.productCycles(), s.WinogradSide()
	if s.PhasesFitLanes() {
		return products/float64(op.Taps()) + float64(s.Out.Shape.Size())/2
	}
	if side == 0 {
		switch in := &s.In[0]; {
		case !in.Adjacent(task.C) && in.Shape[task.C] > 8:
			products *= 1.2 // every channel is a stream of its own
		case in.Block > 1 && op.Window[1].Stride > 1 && !op.Window[1].Transposed:
			products *= 1.09 // it skips part of each cache line
		case in.Block > 1 && in.Shape[task.C] > manyChannels:
			products *= 1.02
		}
		return products
	}
	points, tiles := float64((side+2)*(side+2)), float64(s.Out.Shape[task.N]*s.pixels())
	inputs := float64(task.CeilDiv(op.Inputs, s.Lanes*s.Group))
	if s.In[0].Block > 1 {
		inputs *= 1.1 // each row of each block is a stream of its own
	}
	return points * (products + tiles*(4*inputs+2.5*float64(s.vectors())))
}

// PhasesFitLanes reports whether a transposed convolution spreads each input pixel over a patch
// of its own, with so few channels that the whole patch fits one vector.
func (s *Stage) PhasesFitLanes() bool {
	op, ok := s.Op.(task.Conv)
	if !ok || s.Family != Backward || len(s.In) > 1 || s.Exact() || s.Group > 1 || op.Groups > 1 {
		return false
	}
	for i, slide := range op.Window {
		if slide.Stride < 2 || slide.Kernel != slide.Stride || slide.Dilation != 1 || slide.Pad != 0 ||
			s.Out.Shape[task.H+i] != slide.Stride*s.In[0].Shape[task.H+i] {
			return false
		}
	}
	return op.Outputs*op.Taps() <= s.Lanes && s.Out.Block == 1 && s.Out.Strides[task.W] == op.Outputs
}
