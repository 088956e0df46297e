package task

import (
	"cmp"
	"math"
	"slices"
)

// Merged returns t with an outer axis merged into an inner one, or t itself and false if some
// view is not contiguous across them. Its Op must treat the two axes alike, index by index.
func (t Task) Merged(outer, inner int) (Task, bool) {
	if !t.canMerge(outer, inner) {
		return t, false
	}
	if !t.All(0, func(v *View) bool { return v.Shape[outer] == 1 && v.Shape[inner] > 1 }) {
		t.In = slices.Clone(t.In)
		t.merge(outer, inner)
	}
	return t, true
}

// merge changes the inputs in place.
func (t *Task) merge(outer, inner int) {
	t.Out.merge(outer, inner)
	for i := range t.In {
		t.In[i].merge(outer, inner)
	}
}

func (t *Task) canMerge(outer, inner int) bool {
	return t.All(0, func(v *View) bool {
		channels := outer == C || inner == C
		if channels && (v.Block > 1 || v.Shape[C] < t.Out.Shape[C]) {
			return false
		}
		return v.Shape[outer] == 1 || v.Shape[inner] == 1 || v.Strides[outer] == v.Strides[inner]*v.Shape[inner]
	})
}

func (v *View) merge(outer, inner int) {
	if v.Shape[inner] == 1 {
		v.Strides[inner] = v.Strides[outer]
	}
	v.Shape[outer], v.Shape[inner] = 1, v.Shape[outer]*v.Shape[inner]
}

// LanesOrder returns the permutation that puts v's innermost axis at C, and the others at
// N, H and W from the outermost in.
func (v *View) LanesOrder() Index {
	if v.Block > 1 {
		return Index{N, C, H, W}
	}
	stride := func(axis int) int {
		switch {
		case v.Shape[axis] == 1:
			return math.MaxInt
		case v.Strides[axis] == 0: // a batch that is held one image at a time
			return math.MaxInt - 1
		}
		return v.Strides[axis]
	}
	axes := Index{N, H, W, C}
	slices.SortStableFunc(axes[:], func(a, b int) int { return cmp.Compare(stride(b), stride(a)) })
	if stride(axes[3]) != 1 && v.Shape[axes[0]] == 1 { // nothing is adjacent: use one lane
		return Index{axes[1], axes[0], axes[2], axes[3]}
	}
	return Index{axes[0], axes[3], axes[1], axes[2]}
}

// MaxFibreAxis is the longest axis that Compact makes of reduced ones. A generator goes through its indices.
const MaxFibreAxis = 1 << 20

// Compact returns a Map, Table or Reduce with the same effect whose C is the axis that lies
// innermost, so that vectors can run along it, and whose loops are as few and long as can be.
func (t Task) Compact() Task {
	if _, ok := t.Op.(Reduce); ok {
		return t.CompactAs(t.In[0].LanesOrder())
	}
	if t.Out.Shape == (Index{1, t.Out.Shape[C], 1, 1}) && t.Out.Strides[C] == 1 { // one line already
		return t
	}
	return t.CompactAs(t.Out.LanesOrder())
}

// CompactAs is Compact with the axes in a given order. Blocks keep them in their own.
func (t Task) CompactAs(order Index) Task {
	reduce, reduces := t.Op.(Reduce)
	t.In = slices.Clone(t.In)
	if t.All(0, func(v *View) bool { return v.Block == 1 && v.Shape[C] >= t.Out.Shape[C] }) {
		axes := reduce.Axes
		t.Out = t.Out.Permuted(order)
		for i := range t.In {
			t.In[i] = t.In[i].Permuted(order)
		}
		for i, axis := range order {
			reduce.Axes[i] = axes[axis]
		}
	}
	for _, pair := range [][2]int{{N, H}, {H, W}, {W, C}, {H, W}, {N, H}} {
		outer, inner, shape := pair[0], pair[1], t.In[0].Shape
		alike := reduce.Axes[outer] == reduce.Axes[inner] || shape[inner] == 1
		tooLong := reduce.Axes[outer] && shape[inner] > 1 && shape[outer]*shape[inner] > MaxFibreAxis
		if shape[outer] == 1 || !alike || tooLong || inner == C && shape[C] == 1 {
			continue
		}
		if t.canMerge(outer, inner) {
			t.merge(outer, inner)
			reduce.Axes[inner] = reduce.Axes[outer]
		}
	}
	if reduces {
		for axis, extent := range t.In[0].Shape {
			reduce.Axes[axis] = reduce.Axes[axis] && extent > 1
		}
		t.Op = reduce
	}
	return t
}

// Unblocked returns a task on alike blocks as one without: each block's row becomes a line,
// padding lanes and all. Any other task comes back as it is.
func (t Task) Unblocked() Task {
	block := t.Out.Block
	if block == 1 || !t.All(0, func(v *View) bool { return v.Block == block && v.Strides[W] == block }) {
		return t
	}
	return t.Change(0, func(v *View) {
		v.Shape[C], v.Shape[W] = v.Padded()/block, v.Shape[W]*block
		v.Block, v.Strides[W] = 1, 1
	})
}
