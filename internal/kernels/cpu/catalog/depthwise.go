package catalog

import (
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

func depthwise() family {
	f := convolution("depthwise", byChannel)
	f.fits, f.knobs, f.cycles, f.portableCycles = depthwiseFits, &windowKnobs, slidingCycles, slidingPortableCycles
	// Without a dot product it sums in float32, which is exact for so few bytes.
	f.prepare = func(s *Stage) bool {
		op := s.Op.(task.Conv)
		if s.In[0].DType.IsByte() && s.traits.Quads && op.Narrow && !op.Window[0].Transposed && !s.IsVolume() {
			s.KR = 4
		}
		return true
	}
	f.calls = func(s *Stage) int {
		if SplitsPhases(s.Op.(task.Conv).Window) {
			return phaseCalls(s)
		}
		return s.Out.Shape[task.N]
	}
	return f
}

func depthwiseFits(p *Pipeline, s Stage) bool {
	op := s.Op.(task.Conv)
	switch {
	case s.KR == 1 && s.In[0].DType.IsByte() && op.Taps() > 1<<24/(255*255):
		return false // its float32 sums would not be exact
	case !op.Channelwise() && s.In[0].LineBuffer != 0:
		return false // a gather needs its input whole
	case !op.Channelwise():
		p.repeatChannels(&s, op)
	case s.KR == 1 && s.In[0].DType.IsByte() && s.In[0].LineBuffer != 0 && s.In[0].Vectors(s.Lanes):
		p.passAsFloats(&s)
	}
	return p.withVectors(s, 0)
}

// passAsFloats has a fused convolution write its bytes as floats, less their zero point, for a
// depthwise that would otherwise convert each of them once for every row of its window.
// A node that is priced alone is taken to have such a producer.
func (p *Pipeline) passAsFloats(s *Stage) {
	floats := s.In[0]
	floats.DType, floats.Scale, floats.Zero = formats.Float32, 0, 0
	if len(p.Stages) > 0 {
		producer := &p.Stages[len(p.Stages)-1]
		if producer.ISA == asm.Go || !producer.Integers() {
			return
		}
		producer.Levels, producer.Out = producer.Out.Levels(), floats
	}
	s.read(0, floats)
}

// repeatChannels does away with a depth multiplier, by giving each output channel an input of its own.
func (p *Pipeline) repeatChannels(s *Stage, op task.Conv) {
	in, multiplier := s.In[0], op.Outputs/op.Inputs
	shape := in.Shape
	shape[task.C], in.Scale = op.Outputs, 0
	s.read(0, p.newLineBuffer(s.In[0], shape, s.Lanes))
	p.AppendDefault(task.Task{In: []task.View{in}, Out: s.In[0], Op: task.Copy{
		Inputs: 1,
		Source: func(int) int { return 0 },
		Offset: func(_, axis, i int) int {
			if axis == task.C {
				i /= multiplier
			}
			return in.Along(axis, i)
		},
	}}, s.ISA)
	op.Groups, op.Inputs = op.Outputs, op.Outputs
	s.Op = op
}
