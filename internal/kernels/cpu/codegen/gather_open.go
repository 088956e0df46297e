package codegen

import (
	"slices"

	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// openGather is the stand-in for a tile of a Copy. Its index map is in the digits of the inputs'
// strides, and is shortened or lengthened along C and W where it repeats.
type openGather struct {
	// frame has the open axes, and the tables in its signature.
	frame *frame
	// tables has the offsets along C and W, and joined the inputs along either.
	tables  [][4][]int
	joined  []int
	strides [][2]int
}

// openGather returns nil if the routines are to be fixed ones.
func (b *Builder) openGather(s *stage, tile *task.Task, l *task.Locations) *openGather {
	o := &openGather{frame: b.openFrame(tile), tables: make([][4][]int, len(l.Offsets)), strides: make([][2]int, len(l.Offsets)), joined: l.Inputs}
	if o.frame.open == nil {
		return nil
	}
	for input := range l.Offsets {
		v := tile.In[input]
		if v.Buffer != constants {
			o.strides[input] = o.frame.open.openStrides(&v)
		}
		for _, axis := range []int{axisC, axisW} {
			table := slices.Clone(l.Offsets[input][axis])
			for i, offset := range table {
				if offset <= 0 || axis == l.Joined && l.Inputs[i] != input {
					table[i] = min(offset, 0)
					continue
				}
				var ok bool
				if table[i], ok = o.inDigits(input, offset, v.DType.Size()); !ok {
					return nil
				}
			}
			o.tables[input][axis] = table
		}
	}
	if len(l.Offsets) == 1 || l.Joined != axisW {
		o.vary(axisW, 1, shortestRow, shortestRow)
	}
	alongLanes := tile.All(0, func(v *task.View) bool { return v.Block == 1 }) &&
		tile.All(tile.Sources(), func(v *task.View) bool { return v.Shape[axisC] == tile.Out.Shape[axisC] })
	if alongLanes && (len(l.Offsets) == 1 || l.Joined != axisC) {
		o.vary(axisC, s.Lanes, shortestLanes, 8*s.Lanes)
	}
	for _, tables := range o.tables {
		o.frame.note(tables[axisC]...)
		o.frame.note(tables[axisW]...)
	}
	if l.Joined == axisC || l.Joined == axisW {
		if len(l.Offsets) == 1 {
			o.joined = make([]int, len(o.tables[0][l.Joined]))
		}
		o.frame.note(o.joined...)
	}
	o.frame.note(l.Joined)
	return o
}

// inDigits returns an offset of so many elements with as many of an input's open strides as it holds.
func (o *openGather) inDigits(input, offset, size int) (opened int, ok bool) {
	for i, stride := range slices.Backward(o.strides[input][:]) {
		if stride > 0 {
			digit := offset * size / stride
			if max(digit, -digit) >= maxDigit/4 {
				return 0, false
			}
			opened, offset = opened+digit<<strideDigits[i]/size, offset-digit*stride/size
		}
	}
	return opened + offset, o.strides[input] == [2]int{} || max(offset, -offset)*size < maxDisplacement/(1<<10)
}

// vary opens an axis along which the offsets of the middle repeat, by the shortest period.
func (o *openGather) vary(axis, unit, shortest, top int) {
	extent := len(o.tables[0][axis])
	for period := unit; period <= maxPeriod*unit && 4*period <= extent; period += unit {
		middle, first := span{To: extent}, extent/2
		steps := make([]int, len(o.tables))
		for input, tables := range o.tables {
			table := tables[axis]
			steps[input] = table[first+period] - table[first]
			repeats := func(i int) bool {
				return min(table[i], table[i+period]) >= 0 && table[i+period]-table[i] == steps[input]
			}
			from, to := first, first
			for from > 0 && repeats(from-1) {
				from--
			}
			for to+period < extent && repeats(to) {
				to++
			}
			middle = span{From: max(middle.From, from), To: min(middle.To, to+period)}
		}
		if middle.Len() < max(extent/2, 3*period) || slices.Min(steps) < 0 || o.wraps(axis, middle) {
			continue
		}
		o.frame.vary(axis, extent, period, middle.From, extent-middle.To, shortest, top)
		if o.frame.open.axes[axis].real > 0 {
			o.stretch(axis, steps)
		}
		return
	}
}

// wraps reports whether what follows the middle of an axis reads further back than a reflection would, as
// a wrapped padding does. In a shorter stand-in that would lie before the input.
func (o *openGather) wraps(axis int, middle span) bool {
	return slices.ContainsFunc(o.tables, func(tables [4][]int) bool {
		table := tables[axis]
		earliest := table[max(middle.To-1-(len(table)-middle.To), middle.From)]
		return slices.ContainsFunc(table[middle.To:], func(offset int) bool { return offset >= 0 && offset < earliest })
	})
}

// stretch makes the tables of an open axis those of its stand-in.
func (o *openGather) stretch(axis int, steps []int) {
	a := o.frame.open.axes[axis]
	for input := range o.tables {
		real, table := o.tables[input][axis], make([]int, a.standIn)
		for i := range table {
			switch {
			case i >= a.standIn-a.trail && real[i+a.real-a.standIn] < 0:
				table[i] = -1
			case i >= a.standIn-a.trail:
				table[i] = real[i+a.real-a.standIn] + (a.standIn-a.real)/a.unit*steps[input]
			case i < a.lead+a.unit:
				table[i] = real[i]
			default:
				table[i] = table[i-a.unit] + steps[input]
			}
		}
		o.tables[input][axis] = table
	}
}

// bind is gather.bind for an open routine, or returns false.
func (o *openGather) bind(g *gather, f *frame, s *stage, part *task.Task) bool {
	f.key, f.open = append(f.key, o.frame.key...), new(*o.frame.open)
	f.vary(axisH, part.Out.Shape[axisH], 1, 0, 0, 0, 1)
	e, inputs := f.epilogue(s, part), make([]*cursor, len(o.tables))
	l := &task.Locations{Joined: g.Joined, Inputs: o.joined, Offsets: slices.Clone(o.tables)}
	rows := e.out.Shape[axisH]
	if g.Joined == axisN || g.Joined == axisH {
		l.Inputs = slices.Repeat([]int{g.Inputs[g.first[g.Joined]]}, rows)
	}
	for i := range inputs {
		l.Offsets[i][axisN], l.Offsets[i][axisH] = []int{-1}, make([]int, rows)
		lead, realStep, reads := g.rowsOf(part, i)
		if !reads {
			continue
		}
		v := part.In[i]
		step, ok := o.inDigits(i, realStep, v.DType.Size())
		if !ok {
			return false
		}
		l.Offsets[i][axisN][0] = 0
		first := max(-step, 0) * rows // which keeps the offsets of reversed rows positive
		for row := range rows {
			l.Offsets[i][axisH][row] = first + row*step
		}
		f.note(i, step, bit(o.strides[i] != [2]int{}))
		inputs[i] = &cursor{View: v, reg: f.pointer(v.Buffer, v.Offset+lead), lead: -first * v.DType.Size()}
		f.open.strides[inputs[i].reg] = o.strides[i]
	}
	g.epilogue, g.inputs, g.Locations, g.first = e, inputs, l, index{}
	return true
}
