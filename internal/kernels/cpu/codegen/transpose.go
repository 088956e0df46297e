package codegen

import (
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// A transposition moves squares of one vector by one vector through the registers:
//
//	for each index of the third axis
//		for each square along the input's innermost axis, and the output's
//			rows[:] = load(in)
//			columns[:] = transpose(rows)
//			store(out, columns)

// transpose copies squares of elements that lie side by side along one axis of in, and along another of out.
func (r *routine) transpose(in, out *cursor, along, across int) {
	shape := out.Shape
	if across == axisC {
		shape[axisC] = out.Padded()
	}
	square := func(box task.Box) {
		at := box.First()
		rows := vecs(0, r.Lanes)
		height, width := min(out.Shape[across]-at[across], r.Lanes), min(out.Shape[along]-at[along], r.Lanes)
		for i, row := range rows {
			from := at
			from[across] += i
			if i >= height {
				r.loadVector(row, r.stored(out.DType, float64(out.Zero)))
			} else if in.Block > 1 {
				r.loadLanes(row, in.DType, r.at(in, from), r.Lanes)
			} else {
				r.loadLanes(row, in.DType, r.at(in, from), width)
			}
		}
		columns, temp := r.Transpose(rows, asm.Vec(r.Lanes))
		for i := range width {
			to := at
			to[along] += i
			r.storeLanes(r.at(out, to), out.DType, columns[i:i+1], min(shape[across]-at[across], r.Lanes), temp)
		}
	}
	order := []int{axisC + axisH + axisW - along - across, along, across}
	if shape[along] > shape[across] {
		order[1], order[2] = across, along
	}
	steps := index{1, 1, 1, 1}
	steps[along], steps[across] = r.Lanes, r.Lanes
	r.nest(order, task.Whole(shape), steps, func(t *iteration, at index, axis, n int) {
		t.note(min(out.Shape[axis]-at[axis], n))
		t.followAlong(in, at, axis, n)
		t.followAlong(out, at, axis, n)
	}, square)
}
