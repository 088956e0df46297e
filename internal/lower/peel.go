package lower

import (
	"cmp"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// maxPeeled bounds the tasks of one node.
const maxPeeled = 1 << 12

// peeled returns the task that lower makes of d. Where broadcasting or a reduction leaves more than
// four axes that cannot be merged, it returns one for each index along an axis that is not marked.
func (d draft) peeled(marks []bool, lower func(d draft) (task.Task, bool)) ([]task.Task, bool) {
	if t, ok := lower(d); ok || len(d.out.Shape) <= 4 {
		return []task.Task{t}, ok
	}
	_, all := d.operands()
	blocked := slices.ContainsFunc(all, func(o *Operand) bool { return o.Block > 1 })
	var free []int
	for axis, extent := range d.out.Shape {
		if extent > 1 && (axis >= len(marks) || !marks[axis]) && (axis != formats.C || !blocked) {
			free = append(free, axis)
		}
	}
	if len(free) == 0 {
		return nil, false
	}
	// The shortest axis that is enough makes the fewest tasks. If none is, the outermost goes first.
	axis := free[0]
	slices.SortStableFunc(free, func(a, b int) int { return cmp.Compare(d.out.Shape[a], d.out.Shape[b]) })
	for _, enough := range free {
		if _, ok := lower(d.at(enough, 0)); ok {
			axis = enough
			break
		}
	}
	var tasks []task.Task
	for i := range d.out.Shape[axis] {
		more, ok := d.at(axis, i).peeled(marks, lower)
		if !ok || len(more)*d.out.Shape[axis] > maxPeeled {
			return nil, false
		}
		tasks = append(tasks, more...)
	}
	return tasks, true
}

// at returns the part of d that has one index along an axis.
func (d draft) at(axis, i int) draft {
	part, all := d.operands()
	for _, o := range all {
		*o, _ = o.part(axis, i, 1)
	}
	return *part
}

// fitted is peeled for operands whose neighbouring axes may be merged, if they are marked alike.
func (d draft) fitted(marks []bool, lower func(d draft, marked [4]bool) (task.Task, bool)) ([]task.Task, bool) {
	return d.peeled(marks, func(d draft) (task.Task, bool) {
		marked, ok := d.fit(slices.Clone(marks))
		if !ok {
			return task.Task{}, false
		}
		return lower(d, marked)
	})
}

// elementwise returns the tasks of an Op that takes each element alone.
func (d draft) elementwise(op task.Op) ([]task.Task, bool) {
	return d.fitted(nil, func(d draft, _ [4]bool) (task.Task, bool) { return d.task(op) })
}
