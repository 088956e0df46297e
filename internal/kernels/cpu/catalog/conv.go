package catalog

import (
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

func convCandidates(t task.Task) []Family {
	op := t.Op.(task.Conv)
	switch {
	case op.Channelwise() || op.Groups > 1 && op.Groups == op.Inputs:
		return []Family{Depthwise}
	case op.Window[0].Transposed:
		return []Family{Backward}
	case op.Taps() == 1 && suitsAMX(&t, op):
		return []Family{Pointwise, AMX}
	case op.Taps() == 1:
		return []Family{Pointwise}
	}
	families := []Family{Direct}
	if suitsAMX(&t, op) {
		families = append(families, AMX)
	}
	for _, family := range []Family{Winograd2, Winograd4} {
		if winogradFits(&t, op, family) {
			families = append(families, family)
		}
	}
	return families
}

func convFits(p *Pipeline, s Stage) bool {
	op := s.Op.(task.Conv)
	switch {
	case s.Family == AMX:
		if in := s.In[0]; !copiesByPixel(&in) {
			s.read(0, p.newLineBuffer(in, in.Shape, s.Lanes))
			p.AppendDefault(task.Relayout(in, s.In[0]), s.ISA)
		}
		return p.withVectors(s, 1)
	case s.isGEMM():
		switch in := s.In[0]; {
		case s.SumsIntegers():
			p.pack(&s)
		case in.DType == formats.Float16:
			p.convert(&s, formats.Float32)
		case in.DType == formats.BFloat16 && !inWords(&in, s.KR):
			s.read(0, p.newLineBuffer(in, in.Shape, s.Lanes))
			p.AppendDefault(task.Relayout(in, s.In[0]), s.ISA)
		}
		return p.withVectors(s, 1)
	case s.IsWinograd():
		if s.KR > 1 {
			p.pack(&s)
		}
		return p.withVectors(s, 0)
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

// inWords reports whether each group of so many channels lies side by side, the last one too.
func inWords(v *task.View, channels int) bool {
	return v.Block%channels == 0 || v.Block == 1 && v.Adjacent(task.C) && v.Shape[task.C]%channels == 0
}

// pack regroups the input's bytes as words, unless the dot product can read them where they are.
func (p *Pipeline) pack(s *Stage) {
	in := s.In[0]
	op := task.Pack{Channels: s.KR, Flip: s.Flips()}
	channels := in.Shape[task.C]
	if s.KR == 4 && !op.Flip && inWords(&in, s.KR) {
		return
	}
	if in.Block > 1 && in.Block%4 != 0 || in.Block == 1 && !in.Adjacent(task.C) && !in.Adjacent(task.W) {
		blocked := p.newLineBuffer(in, in.Shape, s.Lanes)
		p.AppendDefault(task.Relayout(in, blocked), s.ISA)
		in = blocked
	}
	shape := in.Shape
	shape[task.C] = task.CeilDiv(channels, s.KR)
	words := p.newLineBuffer(task.View{DType: formats.Int32, Zero: in.Zero}, shape, max(in.Block/s.KR, 1))
	if in.Block == 1 && in.Strides[task.C] == 1 {
		words.Strides = task.Dense(formats.Int32, shape, formats.NHWC).Strides
	}
	if op.Flip {
		words.Zero = in.FlippedZero()
	}
	s.read(0, words)
	p.add(Stage{Task: task.Task{Op: op, In: []task.View{in}, Out: words}, Choice: Choice{Family: Pack, ISA: s.ISA}, Lanes: s.traits.Lanes})
}

// PhasesFitLanes reports whether a transposed convolution spreads each input pixel over a patch
// of its own, with so few channels that the whole patch fits one vector.
func (s *Stage) PhasesFitLanes() bool {
	op, ok := s.Op.(task.Conv)
	if !ok || s.Family != Backward || len(s.In) > 1 || s.Out.DType != formats.Float32 || s.Exact() || s.KR > 1 || op.Groups > 1 {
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
	op, convolves := t.Op.(task.Conv)
	if !convolves || op.Window[1].Kernel > 1 || op.Window[0].Kernel == 1 || !t.All(0, func(v *task.View) bool { return v.Shape[task.W] == 1 && v.LineBuffer == 0 }) {
		return t
	}
	weightAt := op.WeightAt
	op.Window, op.WeightAt = task.Window{op.Window[1], op.Window[0]}, func(output, input, ky, kx int) int { return weightAt(output, input, kx, ky) }
	t.Op = op
	return t.Change(0, func(v *task.View) { *v = v.Permuted(task.Index{task.N, task.C, task.W, task.H}) })
}
