package catalog

import (
	"reflect"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// A convKind is a set of the kinds of convolution, which decide what families are worth asking.
type convKind uint8

const (
	// A dense convolution runs forward and sums over channels.
	densePoint convKind = 1 << iota
	denseWindow
	byChannel
	transposedConv

	dense = densePoint | denseWindow
)

// kindOf returns 0 for a task that is no convolution.
func kindOf(t *task.Task) convKind {
	op, convolves := t.Op.(task.Conv)
	switch {
	case !convolves:
		return 0
	case op.Groups == op.Inputs && (op.Groups > 1 || op.Outputs == 1):
		return byChannel
	case op.Window[0].Transposed:
		return transposedConv
	case op.Taps() == 1:
		return densePoint
	}
	return denseWindow
}

// convolution returns a family of Conv tasks.
func convolution(name Family, kinds convKind) family {
	return family{name: name, op: reflect.TypeFor[task.Conv](), kinds: kinds}
}

func pointwise() family { return implicitGEMM("pointwise", densePoint) }

func direct() family { return implicitGEMM("direct", denseWindow) }

func backward() family {
	f := implicitGEMM("backward", transposedConv)
	f.calls = func(s *Stage) int { return max(phaseCalls(s), s.Out.Shape[task.N]*task.CeilDiv(s.pixels(), s.MC)) }
	return f
}

func implicitGEMM(name Family, kinds convKind) family {
	f := convolution(name, kinds)
	f.prepare, f.fits, f.knobs, f.broadcasts = pickDotProduct, denseFits, &gemmKnobs, true
	f.cycles, f.portableCycles = denseCycles, densePortableCycles
	return f
}

// pickDotProduct sets a dense convolution's KR.
func pickDotProduct(s *Stage) bool {
	in := s.In[0].DType
	switch {
	case in.IsByte() && s.traits.Quads && s.Op.(task.Conv).Narrow:
		s.KR = 4
	case in.IsByte(), in == formats.BFloat16:
		s.KR = 2
	}
	return true
}

func denseFits(p *Pipeline, s Stage) bool {
	in := s.In[0]
	switch {
	case s.SumsIntegers():
		p.pack(&s)
	case in.DType == formats.Float16:
		p.convert(&s, formats.Float32)
	case in.DType == formats.BFloat16 && !inWords(&in, s.KR):
		p.block(&s)
	}
	return p.withVectors(s, 1)
}

// block has a stage read its input from a line buffer, in blocks of one vector.
func (p *Pipeline) block(s *Stage) {
	in := s.In[0]
	s.read(0, p.newLineBuffer(in, in.Shape, s.Lanes))
	p.AppendDefault(task.Relayout(in, s.In[0]), s.ISA)
}

// manyChannels is the most that a sum can take from blocks as fast as from one pixel.
const manyChannels = 512

func denseCycles(s *Stage) float64 {
	op, in, products := s.Op.(task.Conv), &s.In[0], s.gemmCycles()
	switch {
	case s.PhasesFitLanes():
		products = products/float64(op.Taps()) + float64(s.Out.Shape.Size())/2
	case !in.Adjacent(task.C) && in.Shape[task.C] > 8:
		products *= 1.2 // every channel is a stream of its own
	case in.Block > 1 && in.Block < 16 && op.Window[1].Stride > 1 && !op.Window[1].Transposed:
		products *= 1.09 // it skips part of each cache line
	case in.Block > 1 && in.Shape[task.C] > manyChannels:
		products *= 1.02
	}
	return products + s.epilogueCycles()
}

// densePortableCycles counts every tap, padding and inserted zeros too, and the gathering of a group's inputs under each.
func densePortableCycles(s *Stage) float64 {
	const perTap, perInput = 50, 3
	op := s.Op.(task.Conv)
	inputs, outputs := float64(op.Inputs/op.Groups), float64(op.Outputs/op.Groups)
	return s.portableCycles(float64(op.Taps()) * (inputs + (perTap+perInput*inputs)/outputs))
}

// convert has a GEMM read its input as another floating-point type, from a line buffer.
func (p *Pipeline) convert(s *Stage, to formats.DType) {
	in := s.In[0]
	if !in.Vectors(s.Lanes) {
		in = p.newLineBuffer(in, in.Shape, s.Lanes)
		p.AppendDefault(task.Relayout(s.In[0], in), s.ISA)
	}
	s.read(0, p.newLineBuffer(task.View{DType: to}, in.Shape, s.Lanes))
	p.AppendDefault(task.Task{Op: task.Map{}, In: []task.View{in}, Out: s.In[0]}, s.ISA)
}

// PhasesFitLanes reports whether a transposed convolution spreads each input pixel over a patch
// of its own, with so few channels that the whole patch fits one vector.
func (s *Stage) PhasesFitLanes() bool {
	op, ok := s.Op.(task.Conv)
	if !ok || !op.Window[0].Transposed || len(s.In) > 1 || s.Out.DType != formats.Float32 || s.Exact() || s.KR > 1 || op.Groups > 1 || s.IsVolume() {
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

// columnAsRow exchanges H and W in a convolution along one column, since register tiles run along W.
// Any other task comes back as it is.
func columnAsRow(t task.Task) task.Task {
	if t.Out.Shape[task.W] != 1 {
		return t
	}
	op, convolves := t.Op.(task.Conv)
	if !convolves || t.IsVolume() || op.Window[1].Kernel > 1 || op.Window[0].Kernel == 1 || !t.All(0, func(v *task.View) bool { return v.Shape[task.W] == 1 && v.LineBuffer == 0 }) {
		return t
	}
	weightAt := op.WeightAt
	op.Window, op.WeightAt = task.Window{op.Window[1], op.Window[0]}, func(output, input, ky, kx int) int { return weightAt(output, input, kx, ky) }
	t.Op = op
	return t.Change(0, func(v *task.View) { *v = v.Permuted(task.Index{task.N, task.C, task.W, task.H}) })
}
