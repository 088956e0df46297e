package codegen

import (
	"math/bits"
	"slices"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// An open routine serves many shapes: it reads its loop counts and its outer strides from a block of
// numbers, which is filled in for each call. Its generator is the same as a fixed one's, and is
// given a stand-in for the real tile:
//
//   - An open extent stands in for a range of them that have the same borders and the same last
//     vector. The middle of such an axis is a few loops, of ever smaller register tiles.
//   - An open stride stands in as a vast power of two. An offset then holds, as digits, how many of
//     each stride it has, and routine.mem turns those into a number.
//
// So a stage has a handful of routines, however many shapes it is bound to.

// The bits of an offset at which the digits of a register's two open strides start.
const innerDigit, outerDigit = 31, 47

var strideDigits = [2]uint{innerDigit, outerDigit}

// maxDigit bounds the indices along an open stride, and maxDisplacement the bytes that are not along one.
const (
	maxDigit        = 1 << 14
	maxDisplacement = 1 << 29
)

// openTile is what a call's numbers are worked out from.
type openTile struct {
	axes [4]openAxis
	// strides holds the real bytes of each register's digits, or 0.
	strides [asm.Regs][2]int
}

// depthAxis is the place of the length of a sum among the open axes. No routine goes along N.
const depthAxis = axisN

// openAxis is an extent of the output that is open, if real is not 0.
type openAxis struct {
	real int
	axisRange
}

// axisRange is the extents from least to most that differ from standIn by whole units.
type axisRange struct {
	standIn, least, most, unit int
	// lead and trail are the indices at either end that differ from the middle.
	lead, trail int
}

// openFrame returns a frame whose strides are open, if the program's are, no view is empty, and it reads one image.
func (b *Builder) openFrame(tile *task.Task) *frame {
	f := b.newFrame()
	if b.Open && bits.UintSize == 64 && (tile == nil || !tile.IsVolume() && tile.All(0, func(v *task.View) bool { return v.Shape.Size() > 0 })) {
		f.open = b.tiles.one()
	}
	return f
}

// vary opens an extent, before any view is bound, unless it is under the shortest. Register tiles
// take whole units. Extents of top or more share a routine, and others one for each power of two.
func (f *frame) vary(axis, extent, unit, lead, trail, shortest, top int) {
	lead = task.RoundUp(lead, unit)
	trail += (extent - trail%unit + unit) % unit
	const widestBorder = 256
	if f.open == nil || extent < max(shortest, lead+trail, 2) || top > 1 && extent < 2*unit || lead+trail > widestBorder {
		return
	}
	octave := 1 << (bits.Len(uint(extent)) - 1)
	a := axisRange{least: max(min(octave, top), lead+trail), most: 2*octave - 1, unit: unit, lead: lead, trail: trail}
	if octave >= top {
		a.most = 1<<31 - 1
	}
	a.standIn = task.RoundUp(2*max(a.least, unit), unit) + unit + extent%unit
	f.open.axes[axis] = openAxis{extent, a}
	f.note(axis, a.least, a.most, unit, lead, trail)
}

// varyDepth opens the length of a sum, and returns its stand-in.
func (f *frame) varyDepth(extent, unit, top int) int {
	f.vary(depthAxis, extent, unit, 0, 0, 0, top)
	if f.open == nil || f.open.axes[depthAxis].real == 0 {
		return extent
	}
	return f.open.axes[depthAxis].standIn
}

// The shortest extents that are opened along a row of register tiles, and along the lanes. Shorter
// ones are few, and have too little work to share out between loops.
const (
	shortestRow   = 8
	shortestLanes = 65
)

// varyPixels opens H and W for a routine that slides a window, and returns the stand-in for its
// input. A register tile has whole units along each, and up to widest pixels.
func (f *frame) varyPixels(in task.View, w task.Window, out index, units [2]int, widest int) task.View {
	for i, slide := range w {
		if f.open == nil {
			break
		}
		axis, lead, trail := axisH+i, 0, 0
		clipped := func(output int) bool { return slide.Within(output, span{To: in.Shape[axis]}).Len() < slide.Kernel }
		for lead < out[axis] && clipped(lead) {
			lead++
		}
		for lead+trail < out[axis] && clipped(out[axis]-1-trail) {
			trail++
		}
		if lead == out[axis] { // no output has its whole window
			continue
		}
		if axis == axisH || widest == 1 {
			f.vary(axis, out[axis], units[i], lead, trail, 0, 1)
		} else {
			f.vary(axis, out[axis], units[i], lead, trail, shortestRow, 2*widest)
		}
		a := &f.open.axes[axis]
		if a.real > 0 && slide.Transposed {
			in.Shape[axis] += (a.standIn - a.real) / slide.Stride
		} else if a.real > 0 {
			in.Shape[axis] += (a.standIn - a.real) * slide.Stride
		}
	}
	return in
}

// varyAll opens what it can of a task that has no window, whose register tiles take these units.
func (f *frame) varyAll(t *task.Task, shape, units index) {
	f.vary(axisH, shape[axisH], units[axisH], 0, 0, 0, 1)
	f.vary(axisW, shape[axisW], units[axisW], 0, 0, shortestRow, shortestRow)
	if t.All(0, func(v *task.View) bool { return v.Block == 1 && (v.Shape[axisC] == shape[axisC] || v == &t.Out) }) {
		f.vary(axisC, shape[axisC], units[axisC], 0, 0, shortestLanes, 8*units[axisC])
	}
}

// standIn returns a shape as the generator is to see it.
func (f *frame) standIn(shape index) index {
	for axis := axisC; f.open != nil && axis <= axisW; axis++ {
		if shape[axis] > 0 && shape[axis] == f.open.axes[axis].real {
			shape[axis] = f.open.axes[axis].standIn
		}
	}
	return shape
}

// openStrides puts digits in the place of a view's two longest strides, and returns their bytes. The
// stride between pixels stays where it is that of a fixed number of channels.
func (o *openTile) openStrides(v *task.View) (real [2]int) {
	axes := make([]int, 0, 3)
	for axis := axisC; axis <= axisW; axis++ {
		pixels := axis == axisW && v.Adjacent(axisC) && (v.Block > 1 || o.axes[axisC].real == 0)
		if v.Strides[axis] > 1 && !pixels {
			axes = append(axes, axis)
		}
	}
	slices.SortStableFunc(axes, func(a, b int) int { return v.Strides[a] - v.Strides[b] })
	axes = axes[max(len(axes)-len(real), 0):]
	opened, rest := *v, *v
	for i, axis := range axes {
		if v.Shape[axis] >= maxDigit/2 {
			return [2]int{}
		}
		real[i], opened.Strides[axis], rest.Strides[axis] = v.Strides[axis]*v.DType.Size(), 1<<strideDigits[i]/v.DType.Size(), 0
	}
	if rest.Span() >= maxDisplacement/2 || slices.Min(v.Strides[:]) < 0 {
		return [2]int{}
	}
	*v = opened
	return real
}

// splitOffset returns the digits of an offset, and the bytes that are left.
func splitOffset(offset int) (digits [2]int, rest int) {
	digits[1] = int((int64(offset) + 1<<(outerDigit-1)) >> outerDigit)
	offset -= int(int64(digits[1]) << outerDigit)
	digits[0] = int((int64(offset) + 1<<(innerDigit-1)) >> innerDigit)
	return digits, offset - int(int64(digits[0])<<innerDigit)
}

// realOffset returns the bytes that a formula's offset stands for.
func (o *openTile) realOffset(f *formula) int {
	strides := &o.strides[f.reg]
	if *strides == [2]int{} {
		return f.offset
	}
	digits, rest := splitOffset(f.offset)
	return digits[0]*strides[0] + digits[1]*strides[1] + rest
}

// A formula gives one of a routine's numbers.
type formula struct {
	kind formulaKind
	// offset is from a register.
	reg    asm.Reg
	offset int
	// The middle of an axis is what the ends leave. It is taken in tiles of that size, and then smaller ones.
	axis, ends, size, loop int
	balanced               bool
}

type formulaKind uint8

const (
	// ofStrides is the offset.
	ofStrides formulaKind = iota
	// ofExtent is the offset, once for each unit that the stand-in has beyond the real extent.
	ofExtent
	// ofTrips is the trips of one of the loops over the middle.
	ofTrips
)

func (f *formula) of(o *openTile) int {
	a := &o.axes[f.axis]
	switch f.kind {
	case ofStrides:
		return o.realOffset(f)
	case ofExtent:
		return (a.standIn - a.real) / a.unit * o.realOffset(f)
	}
	units := (a.real - f.ends) / a.unit
	tiles := task.CeilDiv(units, f.size)
	switch {
	case f.balanced && f.loop == f.size:
		return units - tiles*(f.size-1)
	case f.balanced:
		return tiles*f.size - units
	case f.loop == f.size:
		return units / f.size
	}
	return units % f.size / f.loop % 2
}

// numberFor returns the number that a formula gives.
func (r *routine) numberFor(f formula) asm.Number {
	i := slices.Index(r.formulas, f)
	if i < 0 {
		i, r.formulas = len(r.formulas), append(r.formulas, f)
	}
	return asm.Number(i + 1)
}

// along is each for the pieces of a span of an axis. If that is an open axis, it takes pieces
// of its own choosing, of up to size indices.
func (r *routine) along(axis int, pieces []span, size int, describe func(piece span, t *iteration), body func(piece span)) {
	each := func(pieces []span) {
		r.each(len(pieces), func(i int, t *iteration) { describe(pieces[i], t) }, func(i int) { body(pieces[i]) })
	}
	a := r.ranges[axis]
	if a.standIn == 0 || pieces[0].From > 0 || pieces[len(pieces)-1].To < a.standIn {
		each(pieces)
		return
	}
	if size < a.unit {
		most, tile := size, body
		body = func(unit span) {
			for _, piece := range unit.Chunks(most) {
				tile(piece)
			}
		}
	}
	size = max(size/a.unit, 1) * a.unit
	// A border gets a whole tile if the least extent has room for it.
	lead, trail, room := a.lead, a.trail, a.least-a.lead-a.trail
	if lead > 0 && trail > 0 {
		room /= 2
	}
	for _, border := range []*int{&lead, &trail} {
		if *border > 0 {
			*border += min(task.RoundUp(*border, size)-*border, room) / a.unit * a.unit
		}
	}
	each(span{To: lead}.Chunks(size))

	var first, next iteration
	describe(span{From: lead, To: lead + a.unit}, &first)
	describe(span{From: lead + a.unit, To: lead + 2*a.unit}, &next)
	r.seekAll(&first)
	start, perUnit := r.moved, first.to(&next)
	seekUnits := func(units int, set func(reg asm.Reg, offset int)) {
		for reg := range r.busy {
			set(reg, start[reg]+units*perUnit[reg])
		}
	}
	trips := formula{kind: ofTrips, axis: axis, ends: lead + trail}
	trips.size = min(size, a.most-trips.ends, a.standIn-trips.ends) / a.unit
	trips.balanced = trips.size > 1 && max(a.least-trips.ends, 0)/a.unit >= (trips.size-1)*(trips.size-2)
	for trips.loop = trips.size; trips.loop > 0; trips.loop = trips.nextLoop() {
		r.busy++
		r.LoopBy(r.busy-1, r.numberFor(trips), func() {
			body(span{From: lead, To: lead + trips.loop*a.unit})
			r.busy--
			seekUnits(trips.loop, r.seek)
		})
		r.moved = start
	}
	// The pointers are at the real trail, and so are out by the difference until it is done.
	seekUnits((a.standIn-trips.ends)/a.unit, func(reg asm.Reg, offset int) { r.moved[reg] = offset })
	each(span{From: a.standIn - trail, To: a.standIn}.Chunks(size))
	for reg := range r.busy {
		if perUnit[reg] != 0 {
			r.Address(reg, asm.Mem{Base: reg, Number: r.numberFor(formula{kind: ofExtent, reg: r.stridesOf[reg], offset: perUnit[reg], axis: axis})})
		}
	}
}

// nextLoop returns the units in a tile of the next loop, or 0. Any long enough middle is tiles
// of two neighbouring sizes. A shorter one ends in at most one tile of each power of two.
func (f *formula) nextLoop() int {
	switch {
	case f.balanced && f.loop == f.size:
		return f.size - 1
	case f.balanced || f.loop == 1:
		return 0
	}
	return 1 << (bits.Len(uint(f.loop-1)) - 1)
}
