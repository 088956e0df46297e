package task

import "slices"

// Divisible reports whether the task can be cut along an axis of its output.
func (t *Task) Divisible(axis int) bool {
	switch op := t.Op.(type) {
	case Reduce:
		return !op.Axes[axis]
	case Pack:
		return axis != C
	default:
		return true
	}
}

// Needs returns the part of an input that a part of the output depends on.
func (t *Task) Needs(input int, b Box) Box {
	v := &t.In[input]
	whole := Whole(v.Shape)
	if input >= t.Sources() {
		return b.With(C, b[C].Within(v.Shape[C]))
	}
	slide := func(w Window) Box {
		return Box{b[N], b[C], w[0].Reach(b[H]).Within(v.Shape[H]), w[1].Reach(b[W]).Within(v.Shape[W])}
	}
	switch op := t.Op.(type) {
	case Map, Table:
		return b
	case Pack:
		return b.With(C, whole[C])
	case Pool:
		return slide(op.Window)
	case Conv:
		if op.Channelwise() {
			return slide(op.Window)
		}
		return slide(op.Window).With(C, whole[C])
	case Resize:
		return Box{b[N], b[C], whole[H], whole[W]}
	case Warp:
		if input == 0 {
			return whole.With(C, b[C])
		}
	case Reduce:
		for axis, reduced := range op.Axes {
			if reduced {
				b[axis] = whole[axis]
			}
		}
		return b
	case MatMul:
		across := [2]int{C, W}[input]
		return b.With(across, whole[across])
	}
	return whole
}

// Reach returns the most rows of an input that so many consecutive rows of the output depend on,
// were the input endless.
func (t *Task) Reach(input, rows int) int {
	var slide Slide
	switch op := t.Op.(type) {
	case Conv:
		slide = op.Window[0]
	case Pool:
		slide = op.Window[0]
	}
	switch {
	case slide == Slide{} || input > 0:
		return rows
	case slide.Transposed:
		return (rows-1+(slide.Kernel-1)*slide.Dilation)/slide.Stride + 1
	}
	return slide.Reach(Span{To: rows}).Len()
}

// Cut returns the task that computes a part of the output. Its channels must start a block
// in every view that has blocks.
func (t Task) Cut(b Box) Task {
	cut := t
	cut.Out, cut.In = t.Out.Cut(b), slices.Clone(t.In)
	for i := range cut.In {
		cut.In[i] = t.In[i].Cut(t.Needs(i, b))
	}
	for axis, first := range b.First() {
		cut.Origin[axis] += first
	}
	source := t.Needs(0, b)
	shifted := func(w Window) Window {
		return Window{w[0].shifted(b[H].From, source[H].From), w[1].shifted(b[W].From, source[W].From)}
	}
	switch op := t.Op.(type) {
	case Conv:
		op.Window = shifted(op.Window)
		cut.Op = op
	case Pool:
		for i, counted := range op.Counted {
			reach, first := op.Window[i].Reach(b[H+i]), source[H+i].From
			op.Counted[i] = Span{max(counted.From, reach.From) - first, min(counted.To, reach.To) - first}
		}
		op.Window = shifted(op.Window)
		cut.Op = op
	}
	return cut
}
