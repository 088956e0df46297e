package catalog

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Pipeline is stages that pass strips of rows to each other. Only the last writes a whole tensor.
type Pipeline struct {
	Stages []Stage
	strips int
}

// newStrip returns a name for a tensor between two stages of one task. The caller has the positive ones.
func (p *Pipeline) newStrip() int {
	p.strips++
	return -p.strips
}

// Append adds the stages that run t with c. If c cannot, it returns false and adds none.
func (p *Pipeline) Append(t task.Task, c Choice) bool {
	before := len(p.Stages)
	s := Stage{Task: t, Choice: c, Lanes: 1, Group: 1}
	family := familyOf(&t)
	var ok bool
	switch {
	case c.ISA == asm.Go:
		ok = c.Family == family && c.Knobs == Knobs{} && p.add(s)
	case c.Family == family || family == Direct && (c.Family == Winograd2 || c.Family == Winograd4):
		ok = s.prepare() && p.vectorize(s)
	}
	for i := before; ok && i < len(p.Stages); i++ {
		ok = p.Stages[i].modest()
	}
	if !ok {
		p.Stages = p.Stages[:before]
	}
	return ok
}

func (p *Pipeline) add(s Stage) bool {
	p.Stages = append(p.Stages, s)
	return true
}

// vectorize adds s, with the stages that bring its operands into a form that its generator reads.
func (p *Pipeline) vectorize(s Stage) bool {
	switch op := s.Op.(type) {
	case task.Conv:
		return s.knobsFit() && p.convolve(s, op)
	case task.Pool:
		return s.knobsFit() && p.withVectors(s, 0)
	case task.MatMul:
		in := &s.In[1]
		return s.knobsFit() && s.Out.Vectors(s.Lanes) && (in.Adjacent(task.C) || in.Adjacent(task.W)) && p.add(s)
	case task.Reduce:
		return s.Knobs == Knobs{} && Vectorizes(&s.Task, s.Lanes) && p.reduce(s)
	default:
		return s.Knobs == Knobs{} && Vectorizes(&s.Task, s.Lanes) && p.add(s)
	}
}

func (p *Pipeline) convolve(s Stage, op task.Conv) bool {
	switch {
	case s.dense():
		if s.Group > 1 {
			p.pack(&s)
		}
		return p.withVectors(s, 1)
	case s.Family != Depthwise && !winogradFits(&s.Task, op, s.Family):
		return false
	case s.Family != Depthwise:
		if s.Group > 1 {
			p.pack(&s)
		}
		return p.withVectors(s, 0)
	case s.Group == 1 && s.In[0].DType.IsByte() && op.Taps() > 1<<24/(255*255):
		return false
	case !op.Channelwise() && s.In[0].LineBuffer != 0:
		return false // a gather needs its input whole
	case !op.Channelwise():
		p.repeatChannels(&s, op)
	case s.Group == 1 && s.In[0].DType.IsByte() && s.In[0].LineBuffer != 0 && s.In[0].Vectors(s.Lanes):
		p.handFloats(&s)
	}
	return p.withVectors(s, 0)
}

// handFloats has a fused convolution write its bytes as floats, less their zero point, for a
// depthwise that would otherwise convert each of them once for every row of its window.
// A node that is priced alone is taken to have such a producer.
func (p *Pipeline) handFloats(s *Stage) {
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

// reduce turns many short fibres that lie along the lanes on their side, so that each lane has one.
func (p *Pipeline) reduce(s Stage) bool {
	t := s.Compact()
	op, shape := t.Op.(task.Reduce), t.In[0].Shape
	short := op.Axes == [4]bool{task.C: true} && shape[task.C] <= s.Lanes && shape[task.W] >= 2*s.Lanes && shape[task.W] <= maxChunk
	if !short || len(t.In) > 1 || !t.All(0, func(v *task.View) bool { return v.Block == 1 && v.Data == nil }) || shape[task.N] > 1 || s.Out.Shape[task.N] > 1 {
		return p.add(s)
	}
	op.Axes = [4]bool{task.W: true}
	s.Task = t.Change(0, func(v *task.View) { *v = v.Permuted(task.Index{task.N, task.W, task.H, task.C}) })
	s.Op = op
	return p.withVectors(s, 0)
}

func winogradFits(t *task.Task, op task.Conv, family Family) bool {
	for _, slide := range op.Window {
		if slide.Kernel != 3 || slide.Stride != 1 || slide.Dilation != 1 {
			return false
		}
	}
	// On bytes, F(2x2, 3x3) is exact while four times any sum fits an int32.
	exact := family == Winograd2 && op.Inputs*op.Taps() < 1<<29/(255*255)
	return op.Groups == 1 && (exact || !t.Exact())
}

// withVectors adds s between relayouts of whichever operands, from the first on, do not have
// their channels side by side.
func (p *Pipeline) withVectors(s Stage, first int) bool {
	for i := first; i < len(s.In); i++ {
		if v := s.In[i]; v.Data == nil && !v.Vectors(s.Lanes) {
			s.read(i, p.strip(v, v.Shape, s.Lanes))
			p.AppendDefault(task.Relayout(v, s.In[i]), s.ISA)
		}
	}
	out := s.Out
	if out.Vectors(s.Lanes) {
		return p.add(s)
	}
	s.Out = p.strip(out, out.Shape, s.Lanes)
	p.add(s)
	p.AppendDefault(task.Relayout(s.Out, out), s.ISA)
	return true
}

// read replaces one of the stage's inputs, whose slice it shares with the caller's task.
func (s *Stage) read(input int, v task.View) {
	s.In = slices.Clone(s.In)
	s.In[input] = v
}

// AppendDefault adds a task with no knobs, on an instruction set if it can, and returns its kernel.
func (p *Pipeline) AppendDefault(t task.Task, isa asm.ISA) Choice {
	c := Choice{Family: familyOf(&t), ISA: isa}
	if !p.Append(t, c) {
		c.ISA = asm.Go
		p.add(Stage{Task: t, Choice: c, Lanes: 1, Group: 1})
	}
	return c
}

// strip returns a new blocked strip that is encoded as like is.
func (p *Pipeline) strip(like task.View, shape task.Index, block int) task.View {
	row := shape[task.W] * block
	plane := shape[task.H] * row
	return task.View{
		DType: like.DType, Scale: like.Scale, Zero: like.Zero, LineBuffer: p.newStrip(), Shape: shape, Block: block,
		Strides: task.Index{task.CeilDiv(shape[task.C], block) * plane, plane, row, block},
	}
}

// repeatChannels does away with a depth multiplier, by giving each output channel an input of its own.
func (p *Pipeline) repeatChannels(s *Stage, op task.Conv) {
	in, multiplier := s.In[0], op.Outputs/op.Inputs
	shape := in.Shape
	shape[task.C], in.Scale = op.Outputs, 0
	s.read(0, p.strip(s.In[0], shape, s.Lanes))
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

// pack regroups the input's bytes as words, unless the dot product can read them where they are.
func (p *Pipeline) pack(s *Stage) {
	in := s.In[0]
	op := task.Pack{Channels: s.Group, Flip: s.Flips()}
	channels := in.Shape[task.C]
	if s.Group == 4 && !op.Flip && (in.Block%4 == 0 || in.Block == 1 && in.Adjacent(task.C) && channels%4 == 0) {
		return
	}
	if in.Block > 1 && in.Block%4 != 0 || in.Block == 1 && !in.Adjacent(task.C) && !in.Adjacent(task.W) {
		blocked := p.strip(in, in.Shape, s.Lanes)
		p.AppendDefault(task.Relayout(in, blocked), s.ISA)
		in = blocked
	}
	shape := in.Shape
	shape[task.C] = task.CeilDiv(channels, s.Group)
	words := p.strip(task.View{DType: formats.Int32, Zero: in.Zero}, shape, max(in.Block/s.Group, 1))
	if in.Block == 1 && in.Strides[task.C] == 1 {
		words.Strides = task.Dense(formats.Int32, shape, formats.NHWC).Strides
	}
	if op.Flip {
		words.Zero = in.FlippedZero()
	}
	s.read(0, words)
	p.add(Stage{Task: task.Task{Op: op, In: []task.View{in}, Out: words}, Choice: Choice{Family: Pack, ISA: s.ISA}, Lanes: s.traits.Lanes})
}
