package catalog

import (
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

type layer struct{ inputs, outputs, side, kernel, stride int }

// resNet has layers of each kind and size in ResNet-50.
var resNet = []layer{
	{64, 64, 56, 3, 1}, {64, 256, 56, 1, 1}, {256, 64, 56, 1, 1}, {128, 128, 56, 3, 2}, {128, 128, 28, 3, 1}, {512, 128, 28, 1, 1},
	{256, 256, 14, 3, 1}, {256, 1024, 14, 1, 1}, {1024, 2048, 14, 1, 2}, {512, 512, 7, 3, 1}, {2048, 512, 7, 1, 1},
}

func (l layer) tasks(d formats.DType, f formats.Format, batch int) []task.Task {
	s := task.Slide{Kernel: l.kernel, Stride: l.stride, Dilation: 1, Pad: l.kernel / 2}
	return []task.Task{{
		Op:  task.Conv{Window: task.Window{s, s}, Filter: task.Filter{Groups: 1, Inputs: l.inputs, Outputs: l.outputs, Narrow: true}},
		In:  []task.View{task.Dense(d, task.Index{batch, l.inputs, l.side, l.side}, f)},
		Out: task.Dense(d, task.Index{batch, l.outputs, l.side / l.stride, l.side / l.stride}, f),
	}}
}

func describe(t *testing.T, name string) *Device {
	d, err := Describe(CUDA, name)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestTensorCoresAreTheDefaultWhereTheyExist(t *testing.T) {
	for name, types := range map[string][]formats.DType{
		"h200": {formats.Float16, formats.Int8, formats.Float32}, "h100": {formats.Float16, formats.Uint8, formats.Float32},
		"a100": {formats.Float16, formats.Int8, formats.Float32}, "a10": {formats.Float16, formats.Int8, formats.Float32},
		"l4": {formats.Float16, formats.Int8, formats.Float32}, "rtx 4090": {formats.Float16, formats.Int8, formats.Float32},
		"t4": {formats.Float16, formats.Int8},
	} {
		d := describe(t, name)
		d.TF32 = true
		for _, dtype := range types {
			for _, l := range resNet {
				for _, batch := range []int{1, 64} {
					best := d.Offers(l.tasks(dtype, formats.NHWC, batch))[0]
					if best.Family != MMA || !best.runsOn(d.Capability) {
						t.Errorf("%s, %+v at batch %d: %v", name, l, batch, best)
					}
					// No price may promise more than the tensor cores' rate.
					side := float64(l.side / l.stride)
					if operations := 2 * float64(batch*l.inputs*l.outputs*l.kernel*l.kernel) * side * side; operations/best.Cost > 1e6*d.tensorRate(dtype) {
						t.Errorf("%s, %+v at batch %d: %v in %.1f us", name, l, batch, best, best.Cost)
					}
				}
			}
		}
	}
}

func TestTensorCoresAreNotOffered(t *testing.T) {
	turing, unknown := describe(t, "t4"), describe(t, "some other card")
	turing.TF32 = true
	for why, offers := range map[string][]Offer{
		"float32 is not rounded unasked": describe(t, "h100").Offers(resNet[0].tasks(formats.Float32, formats.NHWC, 1)),
		"Turing has no TF32":             turing.Offers(resNet[0].tasks(formats.Float32, formats.NHWC, 1)),
		"the capability is unknown":      unknown.Offers(resNet[0].tasks(formats.Float16, formats.NHWC, 1)),
	} {
		for _, o := range offers {
			if o.Family == MMA {
				t.Errorf("%v is offered, though %s", o, why)
			}
		}
	}
}

func TestTilesFollowTheBatch(t *testing.T) {
	d, deep := describe(t, "h100"), layer{512, 512, 7, 3, 1}
	if one := d.Offers(deep.tasks(formats.Float16, formats.NHWC, 1))[0]; one.Slices == 1 || one.Columns > 32 {
		t.Errorf("at batch 1: %v", one)
	}
	if many := d.Offers(deep.tasks(formats.Float16, formats.NHWC, 256))[0]; many.Slices > 1 || many.Columns*many.Channels < 128*128 {
		t.Errorf("at batch 256: %v", many)
	}
}

// Both are copied 16 bytes at a time in whole sectors, so nothing should tell them apart.
func TestNHWCTiesWithBlocksOfChannels(t *testing.T) {
	d := describe(t, "a100")
	for _, dtype := range []formats.DType{formats.Float16, formats.Int8} {
		for _, l := range resNet {
			cost := func(f formats.Format) float64 { return d.Offers(l.tasks(dtype, f, 64))[0].Cost }
			for _, f := range []formats.Format{formats.NCHW32, formats.NCHW64} {
				if ratio := cost(f) / cost(formats.NHWC); ratio < 0.97 || ratio > 1.03 {
					t.Errorf("%v %+v costs %.2f times as much in %v", dtype, l, ratio, f)
				}
			}
			if cost(formats.NCHW4) < cost(formats.NHWC) || cost(formats.NCHW) < cost(formats.NCHW4) {
				t.Errorf("%v %+v: narrower copies cost less", dtype, l)
			}
		}
	}
}

func TestMMAFitsTheDevice(t *testing.T) {
	halves, floats := resNet[0].tasks(formats.Float16, formats.NHWC, 1), resNet[0].tasks(formats.Float32, formats.NHWC, 1)
	for _, c := range []struct {
		name  string
		tasks []task.Task
		least Capability // 0 for none
	}{
		{"mma/f16/cuda/c128w128d64s4g4", halves, Turing},
		{"mma/f16/cuda/c128w128d128s3g8", halves, Ampere}, // for its shared memory
		{"mma/tf32/cuda/c64w64d64s2g4", floats, Ampere},
		{"mma/f32/cuda/c64w64d64s2g4", floats, 0},
		{"mma/f16/opencl/c64w64d64s2g4", halves, 0},
		{"mma/f16/cuda/c256w256d64s2g8", halves, 0},
		{"mma/f16/cuda/c16w16d64s2g4", halves, 0},
		{"mma/f16/cuda/c64w64k4d64s2g4", halves, 0},
		{"mma/f16/cuda/c64w64k0d64s2g4", halves, 0},
		{"mma/f16/cuda/c64w64d64s1g4", halves, 0},
		{"mma/f16/cuda/c64w64", halves, 0},
	} {
		k, err := Parse(c.name)
		for _, capability := range []Capability{0, NoTensorCores, 70, Turing, Ampere, 86, Newest, 120} {
			if want := c.least != 0 && capability >= c.least; err != nil || k.Fits(capability, c.tasks) != want {
				t.Errorf("%s on %v: want %t (%v)", c.name, capability, want, err)
			}
		}
	}
}
