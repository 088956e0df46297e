package codegen

import (
	"encoding/binary"
	"slices"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// signature tells apart things that need different code.
type signature struct{ key []byte }

func (s *signature) note(values ...int) {
	for _, v := range values {
		s.key = binary.AppendVarint(s.key, int64(v))
	}
}

// frame holds the arguments of one call, each of which has a register of the same number.
// Its signature must cover everything else that the routine's code depends on.
type frame struct {
	signature
	memory *workspace
	args   []address
	// firstArgs is room for args.
	firstArgs [6]address
	// shared holds the constant operands, which share a register if they move alike.
	shared []*cursor
	// open is nil unless the routine is an open one.
	open *openTile
}

// newFrame returns the frame of a fixed routine.
func (b *Builder) newFrame() *frame {
	f := b.frames.one()
	f.memory, f.args = b.workspace, f.firstArgs[:0]
	f.key, b.key = b.key, nil
	return f
}

// cursor is a view as a routine reaches it.
type cursor struct {
	task.View
	reg asm.Reg
	// lead is how far the view starts beyond the argument.
	lead int
}

func (f *frame) pointer(buffer task.Buffer, offset int) asm.Reg {
	f.args = append(f.args, address{buffer, offset})
	return asm.Reg(len(f.args) - 1)
}

// bind takes a view whose open extents are the output's.
func (f *frame) bind(v task.View) *cursor {
	c := f.memory.cursors.one()
	c.View = v
	c.Shape = f.standIn(v.Shape)
	return f.bindCursor(c)
}

// bindAsIs takes a view that has its stand-in's shape already.
func (f *frame) bindAsIs(v task.View) *cursor {
	c := f.memory.cursors.one()
	c.View = v
	return f.bindCursor(c)
}

// bindCursor gives c its register.
func (f *frame) bindCursor(c *cursor) *cursor {
	v := &c.View
	if f.open != nil && v.Buffer != constants {
		f.open.strides[len(f.args)] = f.open.openStrides(v)
	}
	f.note(v.Shape[:]...)
	f.note(v.Strides[axisC:]...)
	f.note(v.Block, int(v.DType), int(min(v.Buffer, FirstBuffer)))
	if v.Shape.Size() == 0 {
		v.Buffer, v.Offset = constants, 0 // it is never read, and may have no memory
	} else if v.Buffer == constants {
		for _, other := range f.shared {
			if other.Block == v.Block && other.Strides == v.Strides && other.DType == v.DType {
				c.reg, c.lead = other.reg, v.Offset-other.Offset
				f.note(c.lead)
				return c
			}
		}
	}
	c.reg = f.pointer(v.Buffer, v.Offset)
	if v.Buffer == constants && v.Shape.Size() > 0 {
		f.shared = append(f.shared, c)
	}
	return c
}

func (f *frame) noteWindow(w task.Window) {
	for _, s := range w {
		f.note(s.Kernel, s.Dilation, s.Pad)
	}
}

// planes returns the slices that the window of one image of a tile reads.
func (f *frame) planes(tile *task.Task) []task.Plane {
	depth := tile.Depth()
	if depth.Kernel == 0 {
		return ownImage
	}
	f.note(tile.In[0].Strides[axisN], depth.Pad)
	return slices.Collect(depth.Planes(0, tile.In[0].Shape[axisN]))
}

// ownImage is the planes of a window with no depth.
var ownImage = []task.Plane{{}}

// images calls f with each image of a tile. Routines work on one at a time.
func images(tile task.Task, f func(image task.Task)) {
	if tile.Out.Shape[axisN] == 1 {
		f(tile)
		return
	}
	whole := task.Whole(tile.Out.Shape)
	for _, n := range whole[axisN].Chunks(1) {
		f(tile.Tile(whole.With(axisN, n)))
	}
}
