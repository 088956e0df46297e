package lower

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// A volume has five axes, and a task four. Where two neighbours are treated alike they are merged.
// Otherwise each item of the batch is a task, which has the depth as its N.

// The axes of a volume after its channels.
const (
	axisD = 2 + iota
	axisH
	axisW
)

func isVolume(o Operand) bool { return len(o.Shape) == 5 }

// isReordered reports whether o is a volume that is not row-major. Every volume is contiguous.
func isReordered(o Operand) bool {
	return isVolume(o) && (o.Block > 1 || !o.Matches(formats.NCHW.Layout(o.Shape), nil))
}

// operands returns a copy of d, and pointers to its operands.
func (d draft) operands() (*draft, []*Operand) {
	d.others = slices.Clone(d.others)
	all := []*Operand{&d.source, &d.out}
	for i := range d.others {
		all = append(all, &d.others[i])
	}
	return &d, all
}

// merged returns d with an axis merged into the next, or false if some operand is not contiguous across them.
func (d draft) merged(outer int) (draft, bool) {
	merged, all := d.operands()
	for _, o := range all {
		if o.gapAfter(outer) {
			return d, false
		}
		o.merge(outer)
	}
	return *merged, true
}

// tasks returns the task of images, or one for each volume.
func (d draft) tasks(op task.Op) ([]task.Task, bool) {
	if !isVolume(d.out) {
		t, ok := d.task(op)
		return []task.Task{t}, ok
	}
	tasks := make([]task.Task, d.out.Shape[formats.N])
	for n := range tasks {
		item, all := d.operands()
		for _, o := range all {
			shape, strides := o.Shape, o.Strides
			o.Offset += n * strides[formats.N] * o.DType.Size()
			o.Shape = formats.Shape{shape[axisD], shape[formats.C], shape[axisH], shape[axisW]}
			o.Strides = [formats.MaxRank]int{strides[axisD], strides[formats.C], strides[axisH], strides[axisW]}
		}
		var ok bool
		if tasks[n], ok = item.task(op); !ok {
			return nil, false
		}
	}
	return tasks, true
}

// flattened returns a volume's window as that of an image, with d to match, if it leaves one axis alone.
// The depth that it then returns is zero.
func (d draft) flattened(w task.Window, depth task.Slide) (draft, task.Window, task.Slide) {
	still := func(s task.Slide, axis int) bool {
		return s.Kernel == 1 && s.Stride == 1 && s.Pad == 0 && d.source.Shape[axis] == d.out.Shape[axis]
	}
	if !isVolume(d.out) {
		return d, w, depth
	}
	if still(w[0], axisH) && still(w[1], axisW) {
		if flat, ok := d.merged(axisH); ok {
			return flat, task.Window{depth, w[1]}, task.Slide{}
		}
	}
	if depth.Kernel == 1 && depth.Pad == 0 && d.source.Shape[axisD] == 1 && d.out.Shape[axisD] == 1 {
		d, _ = d.merged(axisD)
		return d, w, task.Slide{}
	}
	return d, w, depth
}

// trimmed returns a slide without the taps that meet only padding, and the first that it keeps.
// The depth of a video's last layers is often less than their windows'.
func trimmed(s task.Slide, inputs, outputs int) (task.Slide, int) {
	inside := task.Span{To: inputs}
	first, end := s.Within(outputs-1, inside).From, s.Within(0, inside).To
	if s.Transposed || end <= first {
		return s, 0
	}
	s.Kernel, s.Pad = end-first, s.Pad-first*s.Dilation
	return s, first
}
