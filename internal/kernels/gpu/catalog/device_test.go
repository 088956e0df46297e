package catalog

import (
	"slices"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

func TestGPUsAreKnownByName(t *testing.T) {
	for _, c := range []struct {
		api        API
		name, want string
	}{
		{CUDA, "NVIDIA H100 80GB HBM3", "h100"},
		{CUDA, "NVIDIA A100-SXM4-40GB", "a100"},
		{CUDA, "NVIDIA RTX A1000", "generic-cuda"},
		{CUDA, "NVIDIA H200", "h200"},
		{CUDA, "NVIDIA L4", "l4"},
		{CUDA, "NVIDIA L40S", "generic-cuda"},
		{CUDA, "NVIDIA A10", "a10"},
		{CUDA, "NVIDIA GeForce RTX 4090", "4090"},
		{CUDA, "NVIDIA GeForce GTX 1650 Ti with Max-Q Design", "gtx-1660"},
		{CUDA, "Quadro T1000", "gtx-1660"},
		{CUDA, "NVIDIA T400 4GB", "gtx-1660"},
		{CUDA, "Tesla T4", "t4"},
		{CUDA, "rtx4090", "4090"},
		{CUDA, "", "generic-cuda"},
		{OpenCL, "mali-g71", "mali-g71"},
		{OpenCL, "Mali-G77 MC9 r0p1", "mali-g77"},
		{OpenCL, "Mali-G710 r0p0", "mali"},
		{OpenCL, "gfx1030", "generic-opencl"},
	} {
		if g, err := Describe(c.api, c.name); err != nil || g.Name != c.want {
			t.Errorf("%q is %+v, %v, want %s", c.name, g, err, c.want)
		}
	}
	if _, err := Describe(CUDA, "mali-g71"); err == nil {
		t.Error("a Mali has CUDA")
	}
}

// gpuDepthwise returns a task with a window that is 3 high, over an image that is 8 high.
func gpuDepthwise(d formats.DType, f formats.Format, channels, multiplier, width int, x task.Slide) []task.Task {
	return []task.Task{{
		Op: task.Conv{
			Window: task.Window{{Kernel: min(x.Kernel, 3), Stride: x.Stride, Dilation: 1}, x},
			Filter: task.Filter{Groups: channels, Inputs: channels, Outputs: channels * multiplier},
		},
		In:  []task.View{task.Dense(d, task.Index{1, channels, 8, width}, f)},
		Out: task.Dense(d, task.Index{1, channels * multiplier, 8, width}, f),
	}}
}

func TestMaliRules(t *testing.T) {
	const f32, f16, u8 = formats.Float32, formats.Float16, formats.Uint8
	for _, c := range []struct {
		gpu                                                   string
		dtype                                                 formats.DType
		channels, multiplier, width, kernel, stride, dilation int
		want                                                  string
	}{
		{"g71", f32, 32, 1, 14, 3, 1, 1, "c4w2"},
		{"g72", f32, 32, 1, 14, 3, 1, 1, "c4w2-image"},
		{"g72", f32, 30, 1, 14, 3, 1, 1, "c4w2"},
		{"g72", f32, 32, 1, 14, 1, 1, 1, "c4"},
		{"g72", f32, 32, 1, 14, 9, 1, 1, "c4-image"},
		{"g72", f32, 32, 1, 14, 3, 2, 1, "c4-image"},
		{"g72", f32, 32, 1, 14, 3, 1, 2, "c4-image"},
		{"g72", f32, 32, 2, 14, 3, 1, 1, "c2w2"},
		{"g72", f32, 32, 3, 14, 3, 1, 1, "c1w2"},
		{"g72", f32, 32, 8, 14, 3, 1, 1, "c4w2-image"},
		{"g72", f32, 3, 1, 14, 3, 1, 1, "c3w2"},
		{"g72", f32, 2, 1, 14, 3, 1, 1, "c2w2"},
		{"g71", f16, 32, 1, 14, 3, 1, 1, "c8w4"},
		{"g71", f16, 32, 1, 15, 8, 1, 1, "c8w5"},
		{"g71", f16, 6, 1, 14, 3, 1, 1, "c4w4"},
		{"g71", f16, 32, 8, 14, 3, 1, 1, "c4w4"},
		{"g76", f16, 32, 1, 15, 3, 1, 1, "c4w5-image"},
		{"g77", f16, 32, 1, 15, 3, 1, 1, "c4w2-image"},
		{"g76", f32, 8192, 1, 14, 3, 1, 1, "c4w2-image"},
		{"g76", f32, 8196, 1, 14, 3, 1, 1, "c4w2"},
		{"g76", f16, 8196, 1, 15, 3, 1, 1, "c8w5"},
		{"g71", u8, 32, 1, 14, 3, 1, 1, "c4w2"},
		{"g76", u8, 32, 1, 14, 3, 1, 1, "c4w2-dot"},
		{"g76", u8, 32, 1, 14, 3, 2, 1, "c4"},
		{"g76", u8, 32, 1, 14, 9, 1, 1, "c4w2"},
		{"g76", u8, 32, 4, 14, 3, 1, 1, "c1"},
	} {
		g, err := Describe(OpenCL, "mali-"+c.gpu)
		if err != nil {
			t.Fatal(err)
		}
		offered := g.Offers(gpuDepthwise(c.dtype, formats.NHWC, c.channels, c.multiplier, c.width, task.Slide{Kernel: c.kernel, Stride: c.stride, Dilation: c.dilation}))
		if name := offered[0].String(); !strings.HasPrefix(name, "depthwise/") || !strings.HasSuffix(name, "/opencl/"+c.want) {
			t.Errorf("%+v: got %s", c, name)
		}
	}
}

func TestGPUOffersAreDistinctAndCheapestFirst(t *testing.T) {
	for api, name := range map[API]string{CUDA: "", OpenCL: "mali-g76"} {
		g, err := Describe(api, name)
		if err != nil {
			t.Fatal(err)
		}
		pricer := Pricer{Device: g}
		for _, f := range []formats.Format{formats.NCHW, formats.NHWC, formats.NCHW4, formats.NCHW32, formats.NCHW64, formats.CHWN4} {
			for _, d := range []formats.DType{formats.Float32, formats.Float16, formats.Int8} {
				tasks := gpuDepthwise(d, f, 96, 1, 56, task.Slide{Kernel: 3, Stride: 1, Dilation: 1})
				offered := g.Offers(tasks)
				if len(offered) < 4 {
					t.Fatalf("%v %v has %d kernels", d, f, len(offered))
				}
				if first, _ := pricer.First(tasks, false); first != offered[0] {
					t.Errorf("%v %v: alone, the first is %v, want %v", d, f, first, offered[0])
				}
				for i, k := range offered {
					if !(k.Cost > 0) || k.Cost < offered[0].Cost || slices.IndexFunc(offered, func(o Offer) bool { return o.Kernel == k.Kernel }) != i {
						t.Errorf("%v %v: %v among %v", d, f, k, offered)
					}
				}
			}
		}
	}
}
