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
	args []address
	// shared holds the constant operands, which share a register if they move alike.
	shared []*cursor
	// open is nil unless the routine is an open one.
	open *openTile
}

// cursor is a view as a routine reaches it.
type cursor struct {
	task.View
	reg asm.Reg
	// lead is how far the view starts beyond the argument.
	lead int
}

func (f *frame) pointer(buffer task.Buffer, offset int) asm.Reg {
	if f.args == nil {
		f.args = make([]address, 0, 6)
	}
	f.args = append(f.args, address{buffer, offset})
	return asm.Reg(len(f.args) - 1)
}

// bind takes a view whose open extents are the output's.
func (f *frame) bind(v task.View) *cursor {
	v.Shape = f.standIn(v.Shape)
	return f.bindAsIs(v)
}

// bindAsIs takes a view that has its stand-in's shape already.
func (f *frame) bindAsIs(v task.View) *cursor {
	if f.open != nil && v.Buffer != constants {
		f.open.strides[len(f.args)] = f.open.openStrides(&v)
	}
	f.note(v.Shape[:]...)
	f.note(v.Strides[axisC:]...)
	f.note(v.Block, int(v.DType), int(min(v.Buffer, FirstBuffer)))
	if v.Shape.Size() == 0 {
		v.Buffer, v.Offset = constants, 0 // it is never read, and may have no memory
	} else if v.Buffer == constants {
		for _, c := range f.shared {
			if c.Block == v.Block && c.Strides == v.Strides && c.DType == v.DType {
				f.note(v.Offset - c.Offset)
				return &cursor{View: v, reg: c.reg, lead: v.Offset - c.Offset}
			}
		}
	}
	c := &cursor{View: v, reg: f.pointer(v.Buffer, v.Offset)}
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
	planes := slices.Collect(tile.Depth().Planes(0, tile.In[0].Shape[axisN]))
	if tile.IsVolume() {
		f.note(tile.In[0].Strides[axisN], tile.Depth().Pad)
	}
	return planes
}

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
