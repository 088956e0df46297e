package catalog

import "github.com/layoutopt/layoutopt/internal/kernels/task"

// maxWinogradPoints bounds the points of one transform. With more, float32 loses too many digits.
const maxWinogradPoints = 8

// mostWinogradInputs keeps the RMS error, which grows as the root of the channels summed, under 7e-6
// of the result's, by the points of the longest transform.
func mostWinogradInputs(points int) int {
	switch {
	case points > 6:
		return 512
	case points > 4:
		return 2048
	}
	return 1 << 16
}

// WinogradAxis is Winograd's algorithm along H or W. A strided window is split into its phases,
// each of which has a transform of its own.
type WinogradAxis struct {
	// Outputs and Inputs are the extents of a tile, and Points the multiplications that it takes.
	Outputs, Inputs, Points int
	Slide                   task.Slide
}

// winograd returns the family whose tiles have so many outputs along each axis.
func winograd(name Family, tile int) family {
	f := convolution(name, denseWindow)
	f.suits = func(t *task.Task) bool {
		op := t.Op.(task.Conv)
		return suitsWinograd(t, &op, tile)
	}
	f.knobs, f.cycles, f.winogradTile = &gemmKnobs, winogradCycles, tile
	f.prepare = func(s *Stage) bool {
		if s.In[0].DType.IsByte() {
			s.KR = 2 // the transforms outgrow a byte
		}
		return true
	}
	f.fits = func(p *Pipeline, s Stage) bool {
		if s.KR > 1 {
			p.pack(&s)
		}
		return p.withVectors(s, 0)
	}
	f.calls = func(s *Stage) int { return s.Out.Shape[task.N] * task.CeilDiv(s.pixels(), s.MC) * s.winogradPoints() }
	return f
}

func winogradAxis(slide task.Slide, outputs int) WinogradAxis {
	if slide.Kernel <= slide.Stride { // no input serves two outputs
		outputs = 1
	}
	phases := min(slide.Stride, slide.Kernel)
	return WinogradAxis{outputs, (outputs-1)*slide.Stride + slide.Kernel, phases*(outputs-1) + slide.Kernel, slide}
}

// IsWinograd reports whether the stage runs Winograd's algorithm.
func (s *Stage) IsWinograd() bool { return s.family().winogradTile > 0 }

// WinogradAxes returns the algorithm along H and along W.
func (s *Stage) WinogradAxes() [2]WinogradAxis {
	w, tile := s.Op.(task.Conv).Window, s.family().winogradTile
	return [2]WinogradAxis{winogradAxis(w[0], tile), winogradAxis(w[1], tile)}
}

// WinogradBlock returns the slices of a volume in a cache block, and the tiles of each. The algorithm
// runs along H and W, and its GEMMs sum along the depth, so a block of more slices transforms fewer twice.
func (s *Stage) WinogradBlock() (slices, tiles int) {
	const fewestTiles = 6
	if !s.IsVolume() || s.isFused() {
		return 1, s.MC
	}
	depth := s.Out.Shape[task.N]
	slices = max(s.MC/min(s.pixels(), fewestTiles), 1)
	if s.Depth().Kernel == 1 {
		slices = max(s.MC/s.pixels(), 1)
	}
	slices = task.CeilDiv(depth, task.CeilDiv(depth, slices))
	return slices, max(s.MC/slices, 1)
}

// winogradPoints returns the GEMMs that a tile takes.
func (s *Stage) winogradPoints() int {
	axes := s.WinogradAxes()
	return axes[0].Points * axes[1].Points
}

func suitsWinograd(t *task.Task, op *task.Conv, tile int) bool {
	points, products := 1, op.Window.Taps()
	for _, slide := range op.Window {
		axis := winogradAxis(slide, tile)
		longest := axis.Outputs - 1 + task.CeilDiv(slide.Kernel, slide.Stride)
		if slide.Dilation != 1 || slide.Stride > 2 || longest > maxWinogradPoints || op.Inputs*op.Planes() > mostWinogradInputs(longest) {
			return false
		}
		// On bytes, F(2x2, 3x3) is exact while four times any sum fits an int32.
		exact := tile == 2 && slide.Kernel == 3 && slide.Stride == 1 && !t.IsVolume() && op.Inputs*op.Taps() < 1<<29/(255*255)
		if t.Exact() && !exact {
			return false
		}
		points, products = points*axis.Points, products*axis.Outputs
	}
	return op.Groups == 1 && !op.Picks && points < products
}

func winogradCycles(s *Stage) float64 {
	op := s.Op.(task.Conv)
	tiles := float64(s.Out.Shape[task.N] * s.pixels())
	inputs := float64(task.CeilDiv(op.Inputs, s.Lanes*s.KR))
	block := s.In[0].Block
	if block > 1 && block < 16 {
		inputs *= 1.1 // each row of each block is a stream of its own, of parts of cache lines
	}
	slices, _ := s.WinogradBlock()
	inputs *= float64(min(op.Depth.Slices(slices), s.In[0].Shape[task.N])) / float64(slices)
	// The more points, the less of a cache block stays in L2 between its transform and its GEMM.
	points, spill := s.winogradPoints(), 0.0
	if points > 36 {
		spill = 3
	} else if points > 25 {
		spill = 1
	}
	products := s.gemmCycles
	if s.IsPaired() {
		products = s.pairedCycles
	}
	return float64(points)*(products()+tiles*((4+spill)*inputs+(2.5+spill)*float64(s.vectors()))) + s.epilogueCycles()
}
