package lower

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// view returns an operand of at most four axes as a view, with extents of 1 in front.
func (o Operand) view() task.View {
	v := task.View{
		DType: o.DType, Scale: o.Scale, Zero: o.ZeroPoint, Block: o.Block,
		Shape: task.Index{1, 1, 1, 1}, Data: o.Data, Buffer: o.Buffer, Offset: o.Offset, LineBuffer: o.LineBuffer,
	}
	skip := len(v.Shape) - len(o.Shape)
	copy(v.Shape[skip:], o.Shape)
	copy(v.Strides[skip:], o.Strides[:])
	return v
}

// stretched returns o broadcast to a shape.
func (o Operand) stretched(shape formats.Shape) Operand {
	from, skip := o.Layout, len(shape)-len(o.Shape)
	o.Layout = formats.Layout{Shape: shape, Block: from.Block}
	for axis, extent := range from.Shape {
		if extent == shape[skip+axis] {
			o.Strides[skip+axis] = from.Strides[axis]
		} else if axis == formats.C {
			o.Block = 1
		}
	}
	return o
}

// permuted returns o with its axis perm[i] as axis i.
func (o Operand) permuted(perm []int) Operand {
	from := o.Layout
	o.Shape = slices.Clone(o.Shape)
	for i, axis := range perm {
		o.Shape[i], o.Strides[i] = from.Shape[axis], from.Strides[axis]
	}
	return o
}

// fit merges neighbouring axes of operands of one rank, in place, until four are left.
// It keeps marked and unmarked axes apart, and returns the marks as they then are.
func fit(operands []Operand, marks []bool) ([4]bool, bool) {
	marks = append(marks, make([]bool, len(operands[0].Shape)-len(marks))...)
	for outer := 0; len(marks) > 4; {
		inner, shape := outer+1, operands[0].Shape
		if inner == len(marks) {
			return [4]bool{}, false
		}
		apart := marks[outer] != marks[inner] && shape[outer] > 1 && shape[inner] > 1
		if apart || slices.ContainsFunc(operands, func(o Operand) bool { return o.gapAfter(outer) }) {
			outer++
			continue
		}
		if shape[inner] == 1 {
			marks[inner] = marks[outer]
		}
		marks = slices.Delete(marks, outer, inner)
		for i := range operands {
			operands[i].merge(outer)
		}
	}
	var fitted [4]bool
	copy(fitted[len(fitted)-len(marks):], marks)
	return fitted, true
}

func (o *Operand) gapAfter(outer int) bool {
	inner := outer + 1
	return o.Block > 1 && outer <= formats.C || o.Shape[outer] > 1 && o.Shape[inner] > 1 && o.Strides[outer] != o.Strides[inner]*o.Shape[inner]
}

func (o *Operand) merge(outer int) {
	inner := outer + 1
	if o.Shape[inner] == 1 {
		o.Strides[inner] = o.Strides[outer]
	}
	o.Shape = slices.Concat(o.Shape[:outer], []int{o.Shape[outer] * o.Shape[inner]}, o.Shape[inner+1:])
	copy(o.Strides[outer:], o.Strides[inner:])
}
