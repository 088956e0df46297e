//go:build cgo && unix

package opencl_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/opencl"
	"github.com/layoutopt/layoutopt/internal/testutil/gputest"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

// PoCL takes about half a second to compile a kernel, so a short run takes few.
func TestConformance(t *testing.T) {
	cases := gputest.Conformance(t, catalog.OpenCL, 3)
	if gputest.Exhaustive() {
		cases = append(gputest.Conformance(t, catalog.OpenCL, 6*gputest.Round), gputest.Functions(t, catalog.OpenCL)...)
	}
	gputest.Check(t, gputest.OpenOpenCL(t), cases)
}

func TestMaliSettings(t *testing.T) {
	const f32, f16, u8 = formats.Float32, formats.Float16, formats.Uint8
	settings := []struct {
		gpu                                 string
		dtype                               formats.DType
		channels, multiplier, width, stride int
		knobs                               string
	}{
		{"mali-g76", f16, 12, 1, 10, 1, "c4w5-image"},
		{"mali-g76", u8, 10, 1, 9, 1, "c4w2-dot"},
		{"mali-g76", u8, 10, 1, 9, 2, "c4"},
		{"mali-g71", u8, 10, 1, 9, 1, "c4w2"},
		{"mali-g71", u8, 5, 2, 9, 1, "c1"},
		{"mali-g71", f32, 10, 1, 9, 1, "c4w2"},
		{"mali-g71", f32, 3, 1, 9, 1, "c3w2"},
		{"mali-g71", f32, 3, 2, 9, 1, "c2w2"},
		{"mali-g71", f32, 3, 3, 9, 2, "c1"},
		{"mali-g72", f32, 3, 4, 9, 1, "c4w2-image"},
		{"mali-g72", f32, 8, 1, 9, 2, "c4-image"},
		{"mali-g71", f16, 12, 1, 10, 1, "c8w5"},
		{"mali-g71", f16, 12, 1, 9, 1, "c8w4"},
		{"mali-g77", f16, 10, 1, 10, 1, "c8w2"},
		{"mali-g77", f16, 12, 1, 10, 1, "c4w2-image"},
	}
	if !gputest.Exhaustive() {
		settings = settings[:2]
	}
	var cases []gputest.Case
	for i, s := range settings {
		m := gputest.Maker{Rand: rand.New(rand.NewPCG(uint64(i), 0)), DType: s.dtype}
		op := opr.Depthwise{Conv: m.Conv(opr.Square(3, s.stride, 1), s.channels, s.channels, s.channels*s.multiplier, true)}
		c := gputest.NewCase(t, m.Rand, s.gpu, op, formats.Plain(formats.NHWC), m.Tensor(2, s.channels, 5, s.width))
		analytic, err := profiles.Analytic(profiles.Machine{Target: profiles.OpenCL, GPU: s.gpu})
		if err != nil {
			t.Fatal(err)
		}
		if c = gputest.Offered(analytic, profiles.OpenCL.Device(), c)[0]; !strings.HasSuffix(c.Kernel, "/"+s.knobs) {
			t.Errorf("%v: want %s", c, s.knobs)
		}
		cases = append(cases, c)
	}
	gputest.Check(t, gputest.OpenOpenCL(t), cases)
}

func TestStreams(t *testing.T) {
	d := gputest.OpenOpenCL(t)
	gputest.CheckStreams(t, d, catalog.OpenCL)
	if gputest.Exhaustive() {
		gputest.CheckWarpIndices(t, d, catalog.OpenCL)
		gputest.CheckSetConstants(t, d, "depthwise/f32/opencl/c4-image")
	}
}

// PoCL's programs skip the cache, so the calls that other drivers need for it are tested here.
func TestBinariesLoad(t *testing.T) {
	d := gputest.OpenOpenCL(t).(*gpu.Device).Driver
	program, err := gpu.NewDevice(loader{d}).Compile(gputest.Doubling(catalog.OpenCL))
	if err != nil {
		t.Fatal(err)
	}
	s, err := program.NewStream()
	if err != nil {
		t.Fatal(err)
	}
	if errs := []error{gputest.RunDoubling(s, nil), program.Close()}; !slices.Equal(errs, []error{nil, nil}) {
		t.Error(errs)
	}
}

// A loader runs what it compiles by way of its binary.
type loader struct{ gpu.Driver }

func (l loader) Compile(source string) (gpu.Code, []byte, error) {
	compiled, _, err := l.Driver.Compile(source)
	if err != nil {
		return nil, nil, err
	}
	binary, err := opencl.BinaryOf(compiled)
	if err = errors.Join(err, compiled.Close()); err != nil {
		return nil, nil, err
	}
	loaded, err := l.Load(binary)
	return loaded, nil, err
}

func TestOpenSaysWhatToDo(t *testing.T) {
	gputest.OpenOpenCL(t)
	for _, c := range []struct{ variable, value, advice string }{
		{opencl.LibraryVariable, "/nowhere/libOpenCL.so", "ocl-icd-libopencl1"},
		{opencl.DeviceVariable, "abacus", `no OpenCL device has "abacus"`},
	} {
		t.Run(c.advice, func(t *testing.T) {
			t.Setenv(c.variable, c.value)
			if _, err := opencl.Open(); err == nil || !strings.Contains(err.Error(), c.advice) {
				t.Errorf("got %v", err)
			}
		})
	}
}
