package codegen

import "github.com/layoutopt/layoutopt/internal/kernels/task"

// A routine computes one slice of a volume, and has a loop over the slices that its window reads
// around that over the kernel's rows. An image is a volume whose window has one plane.

// kernelRow is one row of one plane of a window.
type kernelRow struct {
	// slice is the input's, and number counts the rows of all the planes, as a task.Filter does.
	slice, ky, number int
}

func rowOf(p task.Plane, height, ky int) kernelRow { return kernelRow{p.Input, ky, p.Tap*height + ky} }

// eachRow is each for a span of the rows of each plane of a window of that height.
func (r *routine) eachRow(planes []task.Plane, height int, rows span, describe func(row kernelRow, t *iteration), body func(row kernelRow)) {
	r.each(len(planes), func(i int, t *iteration) { describe(rowOf(planes[i], height, rows.From), t) }, func(i int) {
		row := func(j int) kernelRow { return rowOf(planes[i], height, rows.From+j) }
		r.each(rows.Len(), func(j int, t *iteration) { describe(row(j), t) }, func(j int) { body(row(j)) })
	})
}
