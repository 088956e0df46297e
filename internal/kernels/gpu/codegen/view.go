package codegen

import (
	"encoding/binary"
	"fmt"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// access is how a kernel uses a view: lanes at a time along an axis, from multiples of lanes.
// Wherever reach goes beyond the view, each access is guarded.
type access struct {
	axis, lanes int
	reach       task.Box
}

const wordBytes = 4

// secondWords moves a view of int64 from the first word of each element to the second.
func secondWords(v *task.View) { v.Offset += wordBytes }

func (b *builder) input(name string, v task.View, a access) {
	b.filled(name, v, a, float64(v.Zero))
}

// filled declares an input that reads as fill beyond its edges.
func (b *builder) filled(name string, v task.View, a access, fill float64) {
	b.declare(name, b.operand(name, "arena", v), &v, a, fill)
}

func (b *builder) output(name string, v task.View, a access) {
	b.declare(name, b.operand(name, "written", v), &v, a, float64(v.Zero))
}

// zeros declares a view that has no elements, so that every read of it folds to zeros.
func (b *builder) zeros(name string, d formats.DType, lanes int) {
	b.declare(name, "arena", &task.View{DType: d, Block: 1}, access{task.C, lanes, task.Whole(unit)}, 0)
}

// table declares a flat constant that is read in bounds, so many elements at a time.
func (b *builder) table(name string, d formats.DType, data []byte, lanes int) {
	v := flat(task.View{DType: d, Data: data}, len(data)/d.Size())
	b.input(name, v, access{task.C, lanes, task.Whole(v.Shape)})
}

// operand adds the parameters that say where v lies, and returns the expression for its address.
// It lies in buffer unless it is a constant, which has a buffer of its own.
func (b *builder) operand(name, buffer string, v task.View) string {
	b.Operands = append(b.Operands, v)
	parameter := fmt.Sprintf("%s_at%d", name, len(b.Operands)) // a closure may have a view of the same name
	if v.Data != nil {
		buffer = parameter + "_in"
		b.parameters.WriteString(", GLOBAL const u8 *RESTRICT " + buffer)
	}
	b.parameters.WriteString(", u64 " + parameter)
	return buffer + " + " + parameter
}

func (b *builder) declare(name, address string, v *task.View, a access, fill float64) {
	strides, limits := v.Strides, stored(v).Shape()
	for axis, extent := range limits {
		broadcast := extent > 1 && v.Strides[axis] == 0 && v.Along(axis, 1) == 0
		if broadcast || a.reach[axis].From >= 0 && a.reach[axis].To <= extent {
			limits[axis] = -1
		}
		if !catalog.UsesStride(v, axis) {
			strides[axis] = 0
		}
	}
	channels := -1
	if v.Padded() > v.Shape[task.C] {
		channels = v.Shape[task.C]
	}
	fillWord := raw.Bytes(make([]uint64, 1))
	for i := range len(fillWord) / v.DType.Size() {
		raw.Set(v.DType, fillWord, i, fill)
	}
	fillWord = fillWord[v.Offset%v.DType.Size():]
	fmt.Fprintf(&b.declarations, "const View %s = {%s, %s, %d, %d, %s, %d, %#xu, %s, %d, %s, %d, %c, %d, %d};\n",
		name, address, catalog.ElementTypes[v.DType], min(v.DType.Size(), wordBytes), v.DType.Size(), literal(v.Scale), v.Zero, binary.NativeEndian.Uint32(fillWord),
		braced(strides), v.Block, braced(limits), channels, "NCHW"[a.axis], a.lanes, catalog.AccessWidth(v, a.axis, a.lanes))
}

var unit = task.Index{1, 1, 1, 1}

// lanesAlong returns the tile of so many lanes along one axis.
func lanesAlong(axis, lanes int) task.Index {
	tile := unit
	tile[axis] = lanes
	return tile
}

// stored returns the box of a view's elements, padding lanes included.
func stored(v *task.View) task.Box {
	return task.Whole(v.Shape).With(task.C, task.Span{To: v.Padded()})
}

// flat returns the elements from v's first on, as a row of channels.
func flat(v task.View, elements int) task.View {
	v.Shape, v.Strides, v.Block = lanesAlong(task.C, elements), task.Index{task.C: 1}, 1
	return v
}
