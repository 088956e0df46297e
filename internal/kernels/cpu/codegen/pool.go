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
}

func newPool(b *Builder, s *stage) func(task.Task) {
	return func(tile task.Task) {
		images(tile, func(t task.Task) {
			var f frame
			g, op := new(windowKernel), t.Op.(task.Pool)
			g.bind(&f, s, &t, op.Window)
			g.windowOp = &pooling{g, op}
			f.note(op.Counted[0].From, op.Counted[0].To, op.Counted[1].From, op.Counted[1].To)
			b.call(s, &f, g.generate)
		})
	}
}

func (*pooling) follow(*iteration, int, int, int)      {}
func (*pooling) readsPadding() bool                    { return false }
func (*pooling) hold(*routine, *windowTile, int, span) {}

func (p *pooling) note(t *iteration, i int, outputs span) {
	for output := outputs.From; output < outputs.To; output++ {
		t.note(p.op.Window[i].Within(output, p.op.Counted[i]).Len())
	}
}

func (p *pooling) start(r *routine, t *windowTile) {
	for _, sum := range t.acc {
		if p.op.Max {
			r.loadVector(sum, r.number(float32(math.Inf(-1))))
		} else {
			r.Zero(sum)
		}
	}
}

func (p *pooling) charge(r *routine, t *windowTile, ky, x int, uses []use) {
	op := asm.Add
	if p.op.Max {
		op = asm.Max
	}
	from, _ := p.g.source(t, ky, x)
	var input asm.Operand = t.spare[0]
	if len(uses) == 1 {
		input = r.operand(t.spare[0], p.g.in, from)
	} else {
		r.load(t.spare[0], p.g.in, from, t.spare[1])
		r.subtractZeroPoint(t.spare[0], p.g.in)
	}
	for _, u := range uses {
		r.Binary(op, u.sum, u.sum, input)
	}
}

func (p *pooling) end(r *routine, t *windowTile) {
	for i, sum := range t.acc {
		r.scale(sum, p.op.Factor(&p.g.in.View, t.at[axisH], t.at[axisW]+i))
	}
}
