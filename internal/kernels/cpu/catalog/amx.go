package catalog

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Two by two tiles of sums and their four operands fill the tile registers.
const (
	amxNR = 2
	amxMR = 2 * asm.TmmRows
)

// AMX is the family of convolutions on tile registers.
const AMX Family = "amx"

func amx() family {
	f := convolution(AMX, dense)
	f.suits = suitsAMX
	f.cycles, f.broadcasts = amxCycles, true
	f.prepare = func(s *Stage) bool { return s.traits.AMX && s.Lanes == asm.TmmWords && pickDotProduct(s) }
	f.leastISA = func(s *Stage) asm.ISA { return s.ISA }
	f.fits = func(p *Pipeline, s Stage) bool {
		if !copiesByPixel(&s.In[0]) {
			p.block(&s)
		}
		return p.withVectors(s, 1)
	}
	f.knobs = &knobRules{
		fit:      func(s *Stage) bool { return s.NR == amxNR && s.MR == amxMR && s.blockFits() },
		choose:   func(s *Stage, core Core) { s.Knobs = Knobs{NR: amxNR, MR: amxMR, MC: s.amxMC(core.Caches)} },
		variants: blockVariants,
	}
	return f
}

// suitsAMX leaves out windows whose padded input would be mostly padding or gaps.
func suitsAMX(t *task.Task) bool {
	op := t.Op.(task.Conv)
	const maxStride, maxExtent = 32, 64
	for _, slide := range op.Window {
		if (slide.Kernel-1)*slide.Dilation > maxExtent || slide.Stride > maxStride {
			return false
		}
	}
	in := t.In[0].DType
	return op.Groups == 1 && !t.IsVolume() && (in == formats.BFloat16 || in.IsByte() && op.Narrow)
}

// copiesByPixel reports whether a pixel's channels lie in runs that make up whole vectors.
func copiesByPixel(v *task.View) bool {
	run := v.Block * v.DType.Size()
	return v.Block == 1 && v.Adjacent(task.C) || v.Block > 1 && run%4 == 0 && (run%raw.CacheLine == 0 || raw.CacheLine%run == 0)
}

// AMXInput says how a convolution on AMX reads its input. A tile's rows are pixels, and it takes
// Depth words of each at a time.
type AMXInput struct {
	// Packed says that each cache block is first copied, with its padding, to pixels that lie Pitch bytes apart.
	Packed bool
	Pitch  int
	// Words is those of one pixel. A run is the words of RunTaps taps along W, which lie side by side.
	Words, RunTaps, Depth int
}

// AMXInput returns how the stage reads its input.
func (s *Stage) AMXInput() AMXInput {
	in, window := &s.In[0], s.Op.(task.Conv).Window
	words, taps := task.CeilDiv(in.Shape[task.C], s.KR), window[1].Kernel
	a := AMXInput{Words: words, RunTaps: 1, Pitch: task.Unaliased(4*words, 1)}
	a.Packed = window != task.Point || !slices.Equal(in.Shape[task.H:], s.Out.Shape[task.H:]) || in.Block > 1 || !inWords(in, s.KR)
	if window[1].Dilation == 1 && task.CeilDiv(taps*words, asm.TmmWords) < taps*task.CeilDiv(words, asm.TmmWords) {
		a.RunTaps, a.Pitch = taps, 4*words
	}
	a.Depth = min(a.RunTaps*words, asm.TmmWords)
	return a
}

// Steps returns how many tiles of the input each sum takes.
func (a AMXInput) Steps(w task.Window) int {
	return w.Taps() / a.RunTaps * task.CeilDiv(a.RunTaps*a.Words, a.Depth)
}

// AMXPlanes divides the rows that a slide reads for so many outputs into planes of one height, in
// each of which they follow each other by the stride. Taps that lie period rows apart share a plane,
// and phases has the first of each. Under a wide dilation, a plane for each tap holds less.
func AMXPlanes(slide task.Slide, outputs int) (phases []int, period, height int) {
	extent := (slide.Kernel - 1) * slide.Dilation
	period = slide.Stride
	if min(period, slide.Kernel)*(outputs+extent/period) > slide.Kernel*outputs {
		period = extent + 1
	}
	for ky := range slide.Kernel {
		phase := ky * slide.Dilation % period
		if !slices.Contains(phases, phase) {
			phases = append(phases, phase)
		}
	}
	return phases, period, outputs + extent/period
}

// amxMC keeps a block's input in L2, beside a stream of weights.
func (s *Stage) amxMC(caches Caches) int {
	w := s.Op.(task.Conv).Window
	room, pixel := caches.L2/4, s.In[0].Shape[task.C]*4/s.KR*min(w[0].Stride, w[0].Kernel)*min(w[1].Stride, w[1].Kernel)
	return min(max(room/pixel/amxMR, 2), 32) * amxMR
}

// amxCycles takes the epilogue to overlap the products.
func amxCycles(s *Stage) float64 {
	const (
		perStep  = 22 // for a product of two tiles and the loads that it waits for
		perSums  = 30 // to clear and store a tile
		unhidden = 0.5
	)
	op, a, shape := s.Op.(task.Conv), s.AMXInput(), s.Out.Shape
	rows, width, perBlock := shape[task.N]*shape[task.H], shape[task.W], 1
	if op.Window == task.Point {
		rows, width = 1, rows*width
	} else if pitch := task.CeilDiv(op.Window[1].Reach(task.Span{To: width}).Len(), op.Window[1].Stride); width < amxMR {
		perBlock = min((amxMR-width)/pitch+1, shape[task.H])
	}
	tiles := 2 * task.CeilDiv(rows, perBlock) * task.CeilDiv(width, amxMR)
	if width <= asm.TmmRows && perBlock == 1 {
		tiles /= 2
	}
	products := float64(tiles*s.vectors()) * float64(a.Steps(op.Window)*perStep+perSums)
	epilogue := s.epilogueCycles() + s.vectorsIn(&s.Out)/issueWidth
	cycles := max(products, epilogue) + unhidden*min(products, epilogue)
	if a.Packed {
		cycles += s.paddingCycles(op.Window, a)
	}
	return cycles
}

// paddingCycles returns what the padded copies take, with the halo that each cache block repeats.
func (s *Stage) paddingCycles(w task.Window, a AMXInput) float64 {
	const perMove = 3
	in, shape, run := &s.In[0], s.Out.Shape, raw.CacheLine
	if in.Block > 1 {
		run = min(run, in.Block*in.DType.Size())
	}
	rows, columns := min(max(s.MC/shape[task.W], 1), shape[task.H]), min(s.MC, shape[task.W])
	blocks := float64(shape[task.N]*s.pixels()) / float64(rows*columns)
	phases, _, height := AMXPlanes(w[0], rows)
	if w[1].Kernel > 1 {
		columns = w[1].Reach(task.Span{To: columns}).Len()
	}
	return perMove * blocks * float64(len(phases)*height*columns*task.CeilDiv(4*a.Words, run))
}
