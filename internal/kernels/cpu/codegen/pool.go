package codegen

import (
	"math"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Pooling is the loop nest of window.go around this register tile:
//
//	acc[MR] = -Inf or 0
//	for each kernel row, and input column under the tile
//		x = load(column)
//		for each pixel p whose window has it
//			acc[p] = max(acc[p], x) or acc[p] + x
//	epilogue(acc * scale / count)

// pooling is the windowOp of a Pool.
type pooling struct {
	g  *windowKernel
	op task.Pool
	// unset has a bit for each accumulator that has met no element yet.
	unset uint32
}

func init() { register(newPool, "pool") }

func newPool(b *Builder, s *stage) func(task.Task) {
	return func(tile task.Task) {
		images(tile, func(t task.Task) {
			f, g, op := b.openFrame(&t), new(windowKernel), t.Op.(task.Pool)
			if countsPart(&op, &t.In[0], t.Out.Shape) {
				f.open = nil
			}
			g.bind(f, s, &t, op.Window)
			for i := range op.Counted {
				op.Counted[i].To += g.in.Shape[axisH+i] - t.In[0].Shape[axisH+i]
			}
			g.windowOp = &pooling{g: g, op: op}
			f.note(op.Counted[0].From, op.Counted[0].To, op.Counted[1].From, op.Counted[1].To, op.CountedSlices.From, op.CountedSlices.To)
			b.call(s, f, g.generate)
		})
	}
}

// countsPart reports whether some windows have taps on the input that do not count, as they do where
// it holds the padding. An open routine knows only the borders that the input's edges make.
func countsPart(op *task.Pool, in *task.View, out index) bool {
	for i, counted := range op.Counted {
		read := op.Window[i].Reach(span{To: out[axisH+i]}).Within(in.Shape[axisH+i])
		if counted.From > read.From || counted.To < read.To {
			return true
		}
	}
	return false
}

func (*pooling) follow(*iteration, int, int, int)            {}
func (*pooling) readsPadding() bool                          { return false }
func (*pooling) hold(*routine, *windowTile, kernelRow, span) {}

func (p *pooling) note(t *iteration, i int, outputs span) {
	for output := outputs.From; output < outputs.To; output++ {
		t.note(p.op.Window[i].Within(output, p.op.Counted[i]).Len())
	}
}

// start leaves a maximum to its first element, if no loop would repeat that step.
func (p *pooling) start(r *routine, t *windowTile) {
	unrolled := p.op.Window[0].Kernel <= maxUnrolledRows && !p.g.loopsOverTaps() && len(p.g.planes) <= 1
	for _, sum := range t.acc {
		switch {
		case !p.op.Max:
			r.Zero(sum)
		case unrolled:
			p.unset |= 1 << sum
		default:
			r.loadVector(sum, r.number(float32(math.Inf(-1))))
		}
	}
}

func (p *pooling) charge(r *routine, t *windowTile, row kernelRow, x int, uses []use) {
	from, _ := p.g.source(t, row, x)
	if !p.op.Max && len(uses) == 1 {
		r.Binary(asm.Add, uses[0].sum, uses[0].sum, r.operand(t.spare[0], p.g.in, from))
		return
	}
	op, input := asm.Add, t.spare[0]
	if p.op.Max {
		op = asm.Max
	}
	r.load(input, p.g.in, from, t.spare[1])
	r.subtractZeroPoint(input, p.g.in)
	for _, u := range uses {
		if p.unset>>u.sum&1 != 0 {
			r.Unary(asm.Move, u.sum, input)
		} else {
			r.combine(op, u.sum, input, t.spare[1], p.g.in.DType)
		}
		p.unset &^= 1 << u.sum
	}
}

func (p *pooling) end(r *routine, t *windowTile) {
	for i, sum := range t.acc {
		if p.unset>>sum&1 != 0 { // its window is all padding
			r.loadVector(sum, r.number(float32(math.Inf(-1))))
		}
		r.scale(sum, p.op.Factor(&p.g.in.View, index{axisH: t.at[axisH], axisW: t.at[axisW] + i}))
	}
	p.unset = 0
}
