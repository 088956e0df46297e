package catalog

import (
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// mali is what tells Arm's GPUs apart in the rules for NHWC depthwise convolution.
// The rules call a thread's channels n0, and its columns m0.
type mali struct {
	// Images says that weights are better read through the texture unit.
	Images bool
	// HalfColumns, if not 0, is m0 for float16 whatever the width.
	HalfColumns int `yaml:"half_columns"`
}

// maliDepthwise returns the kernel that the rules give, or false if they do not speak of the task.
func (d *Device) maliDepthwise(t *task.Task) (Kernel, bool) {
	op, convolves := t.Op.(task.Conv)
	if d.Mali == nil || !convolves || op.Groups != op.Inputs || op.Window[0].Transposed ||
		!channelsLast(&t.Out) || !channelsLast(&t.In[0]) {
		return Kernel{}, false
	}
	k := Kernel{Family: Depthwise, DType: t.In[0].DType, API: d.API}
	if k.DType.IsByte() {
		k.Knobs = maliQuantized(op, d.Dot)
	} else {
		k.Knobs = d.Mali.float(op, &t.In[0])
	}
	x := op.Window[1]
	if x.Stride != 1 || x.Dilation != 1 {
		k.Columns = 1
	}
	return k, true
}

func channelsLast(v *task.View) bool { return v.Block == 1 && v.Adjacent(task.C) }

func maliQuantized(op task.Conv, dot bool) Knobs {
	if op.Outputs != op.Inputs {
		return tile(1, 1, 1)
	}
	knobs := tile(4, 2, 1)
	dense3 := func(s task.Slide) bool { return s.Kernel == 3 && s.Stride == 1 && s.Dilation == 1 }
	if dot && dense3(op.Window[0]) && dense3(op.Window[1]) {
		knobs.Variant = Dot
	}
	return knobs
}

func (m *mali) float(op task.Conv, in *task.View) Knobs {
	multiplier, half, knobs := op.Outputs/op.Inputs, in.DType == formats.Float16, tile(4, 2, 1)
	if m.Images && op.Outputs%4 == 0 && op.Taps() > 1 && (multiplier == 1 || multiplier%4 == 0) && fitsImage(op.Outputs, op.Taps()) {
		knobs.Variant = Image
	}

	if half && multiplier == 1 && knobs.Variant != Image {
		knobs.Channels = 8
	}
	for multiplier > 1 && multiplier%knobs.Channels != 0 {
		knobs.Channels /= 2
	}
	if op.Outputs == 3 && knobs.Channels >= 3 {
		knobs.Channels = 3
	}
	for knobs.Channels > op.Outputs {
		knobs.Channels /= 2
	}

	width := op.Window[1].Kernel
	switch {
	case width < 2 || width > 8:
		knobs.Columns = 1
	case half && m.HalfColumns != 0:
		knobs.Columns = m.HalfColumns
	case half && in.Shape[task.W]%5 == 0:
		knobs.Columns = 5
	case half:
		knobs.Columns = 4
	}
	return knobs
}
