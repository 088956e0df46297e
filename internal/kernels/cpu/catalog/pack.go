package catalog

import (
	"reflect"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// pack is never a node's own kernel, so it has no portable one.
func pack() family {
	cycles := func(s *Stage) float64 { return 1.5 * float64(s.Out.Bytes()) / float64(4*s.Lanes) }
	return family{name: "pack", op: reflect.TypeFor[task.Pack](), fits: (*Pipeline).add, cycles: cycles}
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
	var packing Stage
	packing.start(task.Task{Op: op, In: []task.View{in}, Out: words}, Choice{Family: "pack", ISA: s.ISA})
	packing.Lanes, packing.KR = s.traits.Lanes, 0
	p.add(packing)
}
