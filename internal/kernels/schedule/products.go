package schedule

import (
	"github.com/layoutopt/layoutopt/internal/kernels"
)

// pixels returns how many pixels, or Winograd tiles, one image has.
func (s *Stage) pixels() int {
	side := max(s.WinogradSide(), 1)
	return kernels.CeilDiv(s.Out.Shape[kernels.H], side) * kernels.CeilDiv(s.Out.Shape[kernels.W], side)
}

// depth returns how many multiply-adds go to each sum of a tile.
func (s *Stage) depth(vectors int) float64 {
	op, convolves := s.Op.(kernels.Conv)
	if !convolves {
		return float64(s.In[0].Shape[kernels.C])
	}
	inputs := op.Inputs
	if op.Groups > 1 {
		spanned := kernels.CeilDiv(vectors*s.Lanes, op.Outputs/op.Groups)
		inputs = min(kernels.RoundUp(spanned*op.Inputs/op.Groups, s.In[0].Block*s.Group), op.Inputs)
	}
	if s.WinogradSide() > 0 {
		return float64(kernels.CeilDiv(inputs, s.Group))
	}
	return float64(kernels.CeilDiv(inputs, s.Group)) * s.taps(op.Window)
}

// productCycles returns the cycles for all the sums of one matrix product, in such tiles.
func (s *Stage) productCycles(vectors, columns int) float64 {
	shape, traits, depth := s.Out.Shape, s.traits, s.depth(vectors)
	width := shape[kernels.W]
	if op, ok := s.Op.(kernels.Conv); ok {
		width = kernels.CeilDiv(width, op.Window[1].Period())
		if op.Window == kernels.Point && s.pixels() == 1 {
			width = shape[kernels.N]
		} else if op.Window == kernels.Point || s.WinogradSide() > 0 {
			width = min(s.pixels(), s.Chunk)
		}
	}
	tile := func(vectors, pixels int) float64 {
		sums, loads := float64(vectors*pixels), float64(vectors+pixels)
		if traits.ByLane {
			loads -= 0.75 * float64(pixels)
		}
		step := max(sums, 1.15*loads, issueWidth*latency)/issueWidth + 0.015*loads
		switch {
		case s.Group == 2 && traits.ByLane:
			step *= 2
		case s.Group == 2 && !traits.Quads: // a multiply, and an add that takes one cycle
			step = (2*sums + 0.7*loads) / 3.6
		}
		// With few registers, a tile that has more sums than it needs to hide latency leaves the
		// multipliers idle while it stores them.
		if sums > issueWidth*latency && traits.Vecs <= 16 && s.Group == 1 {
			return depth*step + 2.2*sums
		}
		if sums <= issueWidth*latency { // with no slack, every late load is lost time
			step *= 1.025
		}
		return depth*step + 0.8*sums + 1
	}
	perPixel := func(vectors, columns int) (cycles float64) {
		tiles := kernels.CeilDiv(width, max(columns, 1))
		narrow, wide := width/tiles, width%tiles
		return (float64(tiles-wide)*tile(vectors, narrow) + float64(wide)*tile(vectors, narrow+1)) / float64(width)
	}
	cycles := float64(s.vectors()/vectors) * perPixel(vectors, columns)
	if rest := s.vectors() % vectors; rest > 0 {
		cycles += perPixel(rest, s.RestColumns(rest, vectors*columns))
	}
	return float64(shape[kernels.N]*s.pixels()) * cycles
}

// RestColumns returns the pixels in a last, narrower tile that is to have about so many sums.
func (s *Stage) RestColumns(vectors, sums int) int {
	return min(kernels.CeilDiv(sums, vectors), s.TileColumns(vectors))
}

func (s *Stage) denseCycles(op kernels.Conv) float64 {
	products, side := s.productCycles(s.Vectors, s.Columns), s.WinogradSide()
	if s.PhasesFitLanes() {
		return products/float64(op.Taps()) + float64(s.Out.Shape.Size())/2
	}
	if side == 0 {
		switch in := &s.In[0]; {
		case !in.Adjacent(kernels.C) && in.Shape[kernels.C] > 8:
			products *= 1.2 // every channel is a stream of its own
		case in.Block > 1 && op.Window[1].Stride > 1 && !op.Window[1].Transposed:
			products *= 1.04 // it skips part of each cache line
		}
		return products
	}
	points, tiles := float64((side+2)*(side+2)), float64(s.Out.Shape[kernels.N]*s.pixels())
	inputs := float64(kernels.CeilDiv(op.Inputs, s.Lanes*s.Group))
	return points * (products + tiles*(4*inputs+2.5*float64(s.vectors())))
}

// PhasesFitLanes reports whether a transposed convolution spreads each input pixel over a patch
// of its own, with so few channels that the whole patch fits one vector.
func (s *Stage) PhasesFitLanes() bool {
	op, ok := s.Op.(kernels.Conv)
	if !ok || s.Family != Backward || len(s.In) > 1 || s.Exact() || s.Group > 1 || op.Groups > 1 {
		return false
	}
	for i, slide := range op.Window {
		if slide.Stride < 2 || slide.Kernel != slide.Stride || slide.Dilation != 1 || slide.Pad != 0 ||
			s.Out.Shape[kernels.H+i] != slide.Stride*s.In[0].Shape[kernels.H+i] {
			return false
		}
	}
	return op.Outputs*op.Taps() <= s.Lanes && s.Out.Block == 1 && s.Out.Strides[kernels.W] == op.Outputs
}
