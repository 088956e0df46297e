package catalog

import (
	"strconv"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

func TestNames(t *testing.T) {
	for _, name := range []string{"depthwise/f32/cuda/c4w2", "depthwise/u8/opencl/c4w2h4-dot", "direct/f16/cuda/c4k32", "depthwise/f16/opencl/c4-image", "mma/tf32/cuda/c64w32k2d128s3g4"} {
		if k, err := Parse(name); err != nil || k.String() != name {
			t.Errorf("%s reads as %v, %v", name, k, err)
		}
	}
	for _, name := range []string{"", "view", "depthwise/f32/avx2/c4", "depthwise/f128/cuda/c4", "depthwise/f32/cuda/w2", "copy/f32/cuda/c-1", "copy/f32/cuda/c99999999999999999999", "copy/f32/cuda/c4\n"} {
		if k, err := Parse(name); err == nil {
			t.Errorf("%q reads as %v", name, k)
		}
	}
}

func depthwiseTask(d formats.DType, side, multiplier int, s task.Slide) task.Task {
	return task.Task{
		Op:  task.Conv{Window: task.Window{s, s}, Filter: task.Filter{Groups: 8, Inputs: 8, Outputs: 8 * multiplier}},
		In:  []task.View{task.Dense(d, task.Index{1, 8, side, side}, formats.NHWC)},
		Out: task.Dense(d, task.Index{1, 8 * multiplier, side, side}, formats.NHWC),
	}
}

func TestFits(t *testing.T) {
	type row struct {
		name string
		task task.Task
		want bool
	}
	plain := task.Slide{Kernel: 3, Stride: 1, Dilation: 1, Pad: 1}
	floats, bytes := depthwiseTask(formats.Float32, 9, 1, plain), depthwiseTask(formats.Uint8, 9, 1, plain)
	sliding := func(s task.Slide) task.Task { return depthwiseTask(formats.Float32, 9, 1, s) }
	backward := sliding(task.Slide{Kernel: 3, Stride: 2, Dilation: 1, Transposed: true})
	rows := []row{
		{"depthwise/f32/cuda/c4w2h4", floats, true},
		{"depthwise/f32/cuda/c0", floats, false},
		{"depthwise/f32/cuda/c4w0", floats, false},
		{"depthwise/f32/cuda/c5", floats, false},
		{"depthwise/f32/cuda/c16w16h16", floats, false},
		{"depthwise/f32/cuda/c4k2", floats, false},
		{"depthwise/f32/cuda/c4-image", floats, false},
		{"depthwise/f32/opencl/c4-image", floats, true},
		{"depthwise/f32/cuda/c4-dot", floats, false},
		{"depthwise/u8/cuda/c4-dot", bytes, true},
		{"depthwise/i8/cuda/c4-dot", bytes, false},
		{"depthwise/f32/cuda/c4", depthwiseTask(formats.Float32, 9, 2, plain), false},
		{"depthwise/f32/cuda/c4w2h2", backward, true},
		{"depthwise/f32/cuda/c4w3h2", backward, false},
		{"conv/f32/cuda/c4w4", floats, false},
		{"direct/f32/cuda/c1k32", floats, true},
		{"direct/f32/cuda/c1k3", floats, false},
		{"direct/f32/cuda/c4", floats, false},
		{"depthwise/tf32/cuda/c4", floats, false},
		{"depthwise/f32/cuda/c4s2", floats, false},
		{"depthwise/f32/cuda/c4-other", floats, false},
		{"winograd/f32/cuda/c4", floats, false},
		// Each of these would overflow 32 bits.
		{"direct/f32/cuda/c1", sliding(task.Slide{Kernel: 3, Stride: 1 << 24, Dilation: 1}), false},
		{"direct/f32/cuda/c1", sliding(task.Slide{Kernel: 3, Stride: 1, Dilation: 1 << 30}), false},
		{"direct/f32/cuda/c1k128", depthwiseTask(formats.Float32, 2048, 1, plain), false},
	}
	if strconv.IntSize == 64 {
		rows = append(rows, row{"depthwise/f32/cuda/c4", depthwiseTask(formats.Float32, 1<<14, 1, plain), false})
	}
	for _, r := range rows {
		if k, err := Parse(r.name); err != nil || k.Fits(Newest, []task.Task{r.task}) != r.want {
			t.Errorf("%s on %+v: want %t (%v)", r.name, r.task.Op, r.want, err)
		}
	}
}
