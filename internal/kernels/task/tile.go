package task

import "slices"

// Divisible reports whether the task can be tiled along an axis of its output.
func (t *Task) Divisible(axis int) bool { return t.Op.divisible(axis) }

// Needs returns the part of an input that a box of the output depends on.
func (t *Task) Needs(input int, b Box) Box {
	if input >= t.Sources() {
		return b.With(C, b[C].Within(t.In[input].Shape[C]))
	}
	return t.Op.needs(*t, input, b)
}

// A sliding Op moves a window over its first source.
type sliding interface {
	window() Window
	depth() Slide
	// tile returns the Op for a box of the output, whose source starts as that box of the input does.
	tile(out, in Box) Op
}

// Window returns the window that the task slides over its first input, if it has one.
func (t *Task) Window() (Window, bool) {
	if op, ok := t.Op.(sliding); ok {
		return op.window(), true
	}
	return Window{}, false
}

// Reach returns the most rows of an input that so many consecutive rows of the output depend on,
// were the input endless.
func (t *Task) Reach(input, rows int) int {
	w, slides := t.Window()
	if !slides || input > 0 {
		return rows
	}
	return w[0].mostInputs(rows)
}

// Tile returns the task that computes a box of the output. Its channels must start a block
// in every view that has blocks. It may share its inputs with t.
func (t *Task) Tile(b Box) Task {
	tile := *t
	tile.In, tile.Out = slices.Clip(t.In), t.Out.Tile(b)
	for axis, first := range b.First() {
		tile.Origin[axis] += first
	}
	var source Box
	shared := true // the inputs, while the tile needs all of each
	for i := range t.In {
		need := t.Needs(i, b)
		if i == 0 {
			source = need
		}
		if need == Whole(t.In[i].Shape) {
			continue
		}
		if shared {
			tile.In, shared = slices.Clone(t.In), false
		}
		tile.In[i] = t.In[i].Tile(need)
	}
	if c, ok := t.Op.(Conv); ok && c.Depth.Kernel == 0 && c.shifted(b, source) == c.Window {
		return tile // which spares a copy of the Op on the heap
	}
	if op, ok := t.Op.(sliding); ok {
		tile.Op = op.tile(b, source)
	}
	return tile
}

// Over returns the task's Op, which must slide a window, as seen from a box of its input that may take in padding.
func (t *Task) Over(in Box) Op { return t.Op.(sliding).tile(Whole(t.Out.Shape), in) }
