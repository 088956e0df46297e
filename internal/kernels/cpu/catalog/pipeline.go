package catalog

import (
	"slices"
	"sync"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Pipeline is fused stages, which pass rows to each other through line buffers. Only the last writes a whole tensor.
type Pipeline struct {
	Stages      []Stage
	lineBuffers int
}

// Reset empties p, and keeps its memory.
func (p *Pipeline) Reset() { *p = Pipeline{Stages: p.Stages[:0]} }

// nextLineBuffer returns a number for a tensor between two stages of one task. The caller has the positive ones.
func (p *Pipeline) nextLineBuffer() int {
	p.lineBuffers++
	return -p.lineBuffers
}

// spareStages spares an allocation for each node of each binding, and for each choice that is priced.
var spareStages = sync.Pool{New: func() any { return new(Stage) }}

func recycle(s *Stage) {
	*s = Stage{}
	spareStages.Put(s)
}

// Append adds the stages that run t with c. If c cannot, it returns false and adds none.
func (p *Pipeline) Append(t task.Task, c Choice) bool {
	before := len(p.Stages)
	s := spareStages.Get().(*Stage)
	defer recycle(s)
	ok := s.start(t, c)
	switch {
	case !ok:
	case c.ISA == asm.Go:
		ok = s.row == plainest(&s.Task) && c.Knobs == Knobs{} && p.add(*s)
	default:
		ok = s.prepare() && s.knobsFit() && p.padWide(s) && s.family().fits(p, *s)
	}
	for i := before; ok && i < len(p.Stages); i++ {
		ok = p.Stages[i].withinCodeBudget()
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

// withVectors adds s between relayouts of whichever operands, from the first on, do not have
// their channels side by side.
func (p *Pipeline) withVectors(s Stage, first int) bool {
	for i := first; i < len(s.In); i++ {
		v := s.In[i]
		if v.Data == nil && !v.Vectors(s.Lanes) {
			s.read(i, p.newLineBuffer(v, v.Shape, s.Lanes))
			p.AppendDefault(task.Relayout(v, s.In[i]), s.ISA)
		}
	}
	out := s.Out
	if out.Vectors(s.Lanes) {
		return p.add(s)
	}
	s.Out = p.newLineBuffer(out, out.Shape, s.Lanes)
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
	s := spareStages.Get().(*Stage)
	defer recycle(s)
	s.Task = t
	row := plainest(&s.Task)
	c := Choice{Family: families[row].name, ISA: isa}
	if !p.Append(t, c) {
		c.ISA = asm.Go
		p.add(Stage{Task: t, Choice: c, Lanes: 1, KR: 1, row: row})
	}
	return c
}

// newLineBuffer returns a new blocked line buffer that is encoded as like is.
func (p *Pipeline) newLineBuffer(like task.View, shape task.Index, block int) task.View {
	row := shape[task.W] * block
	plane := shape[task.H] * row
	return task.View{
		DType: like.DType, Scale: like.Scale, Zero: like.Zero, LineBuffer: p.nextLineBuffer(), Shape: shape, Block: block,
		Strides: task.Index{task.CeilDiv(shape[task.C], block) * plane, plane, row, block},
	}
}
