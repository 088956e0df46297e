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
// in every view that has blocks.
func (t Task) Tile(b Box) Task {
	tile := t
	tile.Out, tile.In = t.Out.Tile(b), slices.Clone(t.In)
	for i := range tile.In {
		tile.In[i] = t.In[i].Tile(t.Needs(i, b))
	}
	for axis, first := range b.First() {
		tile.Origin[axis] += first
	}
	_, convolves := t.Op.(Conv)
	if convolves && b.First() == (Index{}) && tile.In[0].Offset == t.In[0].Offset && tile.In[0].Shape == t.In[0].Shape {
		return tile // whose window has not moved
	}
	if op, ok := t.Op.(sliding); ok {
		tile.Op = op.tile(b, t.Needs(0, b))
	}
	return tile
}

// Over returns the task's Op, which must slide a window, as seen from a box of its input that may take in padding.
func (t *Task) Over(in Box) Op { return t.Op.(sliding).tile(Whole(t.Out.Shape), in) }
