package codegen

import (
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Depthwise convolution, forward or transposed, is the loop nest of window.go around this register tile:
//
//	acc[MR] = bias
//	for each kernel row				   // or group of four, with a byte dot product
//		w[:] = that row's weights
//		for each input column under the tile
//			x = load(column)
//			for each pixel p whose window has it
//				acc[p] += x * w[tap]
//	epilogue(acc)

func init() { register(newDepthwise, "depthwise") }

func newDepthwise(b *Builder, s *stage) func(task.Task) {
	d := newDepthwiseFilter(s)
	b.assume(d.lateBias)
	if !catalog.SplitsPhases(d.Window) {
		return b.prepareDepthwise(s, d)
	}
	const bandPixels = 1 << 10
	return b.byPhase(bandPixels, func(taps [2][]int) func(task.Task) { return b.prepareDepthwise(s, d.phase(taps)) })
}

func (b *Builder) prepareDepthwise(s *stage, d *depthwiseFilter) func(task.Task) {
	offset := b.reserveFilter(s, &d.Filter, d, task.CeilDiv(d.Outputs, d.lanes)*d.vectorBytes(), d.pack)
	return func(tile task.Task) {
		images(tile, func(t task.Task) {
			f, g := b.openFrame(&t), new(windowKernel)
			g.bind(f, s, &t, t.Op.(task.Conv).Window)
			g.windowOp = &depthwise{g, d, f.pointer(constants, offset+d.base(t.Origin[axisC]))}
			b.call(s, f, g.generate)
		})
	}
}

// depthwise is the windowOp of a depthwise convolution. The input passes through the first
// spare register, the weights held follow it, and the last is for a dot product's parts.
type depthwise struct {
	g *windowKernel
	*depthwiseFilter
	weights asm.Reg
}

func (*depthwise) note(*iteration, int, span) {}
func (d *depthwise) readsPadding() bool       { return d.folded != 0 }

func (d *depthwise) follow(t *iteration, channel, row, kx int) {
	t.point(d.weights, d.position(d.base(channel), row, kx))
}

func (d *depthwise) start(r *routine, t *windowTile) {
	if d.lateBias {
		r.Zero(t.acc[0])
	} else {
		r.loadVector(t.acc[0], r.mem(d.weights, d.base(t.at[axisC])))
	}
	for _, sum := range t.acc[1:] {
		r.Unary(asm.Move, sum, t.acc[0])
	}
}

func (d *depthwise) hold(r *routine, t *windowTile, row kernelRow, taps span) {
	for i, w := range t.spare[1:][:taps.Len()] {
		r.loadVector(w, r.mem(d.weights, d.position(d.base(t.at[axisC]), row.number, taps.From+i)))
	}
}

func (d *depthwise) charge(r *routine, t *windowTile, row kernelRow, x int, uses []use) {
	in, input, temp := d.g.in, t.spare[0], t.spare[len(t.spare)-1]
	from, present := d.g.source(t, row, x)
	switch {
	case d.group > 1:
		d.loadColumn(r, t, row.ky, x)
	case !present:
		r.loadVector(input, r.number(float32(d.folded)))
	case len(uses) == 1 && in.DType == formats.Float32:
		r.MulAdd(uses[0].sum, t.spare[1+uses[0].tap], r.operand(input, in, from))
		return
	default:
		r.load(input, in, from, temp)
		if d.folded == 0 {
			r.subtractZeroPoint(input, in)
		} else {
			r.Unary(asm.ToFloat, input, input)
		}
	}
	for _, u := range uses {
		weight := t.spare[1+u.tap]
		if d.group > 1 {
			r.Dot(asm.Quads, u.sum, input, weight, temp)
		} else {
			r.MulAdd(u.sum, input, weight)
		}
	}
}

// loadColumn stacks the bytes under a group of kernel rows in each lane of the first spare register.
func (d *depthwise) loadColumn(r *routine, t *windowTile, first, x int) {
	in, word, part := d.g.in, t.spare[0], t.spare[len(t.spare)-1]
	constant, empty := uint32(0), true
	if d.flip {
		constant = topBits
	}
	for i := range min(d.group, d.Window[0].Kernel-first) {
		from, present := d.g.source(t, kernelRow{ky: first + i}, x)
		if !present {
			constant ^= uint32(byte(in.Zero)) << (8 * i)
			continue
		}
		v := part
		if empty {
			v = word
		}
		r.loadLanes(v, formats.Uint8, r.at(in, from), r.readableLanes(in, from[axisC]))
		r.Shift(v, v, 8*i)
		if !empty {
			r.Binary(asm.Or, word, word, part)
		}
		empty = false
	}
	if empty {
		r.loadVector(word, r.Const(constant))
	} else if constant != 0 {
		r.Binary(asm.Xor, word, word, r.Const(constant))
	}
}

func (d *depthwise) end(r *routine, t *windowTile) {
	for _, sum := range t.acc {
		if d.lateBias {
			r.Unary(asm.ToInt, sum, sum)
			r.Binary(asm.AddInt, sum, sum, r.mem(d.weights, d.base(t.at[axisC])))
		}
		if d.lateBias || d.group > 1 {
			r.Unary(asm.ToFloat, sum, sum)
		}
	}
}
