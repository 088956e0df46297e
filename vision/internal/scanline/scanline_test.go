package scanline

import (
	"fmt"
	"image"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/jit"
	"github.com/layoutopt/layoutopt/internal/testutil/guard"
	"github.com/layoutopt/layoutopt/vision/internal/pixels"
)

// pictures returns noise in every encoding, in buffers that end at a guard page.
func pictures(t *testing.T, bounds image.Rectangle) []pixels.Picture {
	random := rand.New(rand.NewPCG(uint64(bounds.Dx()), 0))
	noise := func(n int) []byte {
		plane := guard.Bytes(t, n, true)
		for i := range plane {
			plane[i] = byte(random.Uint32() | 1<<5) // a small alpha would magnify rounding
		}
		return plane
	}
	width, height := bounds.Dx(), bounds.Dy()
	all := []pixels.Picture{
		{Image: &image.Gray{Pix: noise(width * height), Stride: width, Rect: bounds}},
		{Image: &image.NRGBA{Pix: noise(4 * width * height), Stride: 4 * width, Rect: bounds}},
		{Image: &image.RGBA{Pix: noise(4 * width * height), Stride: 4 * width, Rect: bounds}},
		{Raw: pixels.Interleaved{Pix: noise(3 * width * height), Width: width, Height: height, Stride: 3 * width, Encoding: pixels.Packed3}},
	}
	even := width + width%2
	all = append(all,
		pixels.Picture{Raw: pixels.Interleaved{Pix: noise(2 * even * height), Width: width, Height: height, Stride: 2 * even, Encoding: pixels.YUYV, Matrix: pixels.Video601}},
		pixels.Picture{Raw: pixels.Interleaved{
			Pix: noise(even * height), Chroma: noise(even * ((height + 1) / 2)), Width: width, Height: height, Stride: even, Encoding: pixels.NV12, Matrix: pixels.Video709,
		}})
	for _, ratio := range []image.YCbCrSubsampleRatio{image.YCbCrSubsampleRatio444, image.YCbCrSubsampleRatio420, image.YCbCrSubsampleRatio411} {
		img := image.NewYCbCr(bounds, ratio)
		img.Y, img.Cb, img.Cr = noise(len(img.Y)), noise(len(img.Cb)), noise(len(img.Cr))
		all = append(all, pixels.Picture{Image: img})
	}
	return all
}

func TestKernelsMatchPortable(t *testing.T) {
	for _, isa := range jit.Host() {
		if isa == asm.Go || isa != isa.Base() {
			continue
		}
		k := New(isa)
		for _, c := range []struct {
			from image.Rectangle
			to   image.Point
		}{
			{image.Rect(0, 0, 296, 3), image.Pt(300, 5)},
			{image.Rect(1, 1, 100, 20), image.Pt(33, 6)},
			{image.Rect(3, 0, 92, 30), image.Pt(9, 3)},
			{image.Rect(0, 0, 320, 7), image.Pt(3, 3)},
			{image.Rect(2, 0, 7, 2), image.Pt(1, 1)},
		} {
			for i, p := range pictures(t, c.from) {
				t.Run(fmt.Sprint(isa, c, i), func(t *testing.T) {
					both := func(with pixels.Kernels) []float64 {
						tensor, err := pixels.Stretch(with, graph.Float32(2, 3, c.to.Y, c.to.X), pixels.Levels{Mean: []float32{0.5}}, p)
						if err == nil {
							err = pixels.Warp(with, pixels.Target{Tensor: tensor, Slot: 1}, p, image.Rectangle{}, [9]float64{0.9, 0.1, 2.2, 0, 0.8, 0.3, 0, 0, 1})
						}
						if err != nil || k.failure != nil {
							t.Fatal(err, k.failure)
						}
						return tensor.Float64s()
					}
					if !slices.EqualFunc(both(k), both(pixels.Portable{}), func(a, b float64) bool { return math.Abs(a-b) < 1e-5 }) {
						t.Error("the results differ")
					}
				})
			}
		}
	}
}

func TestBestIsGenerated(t *testing.T) {
	if _, generated := Best().(*Kernels); generated != (len(jit.Host()) > 1) {
		t.Errorf("got %T on %v", Best(), jit.Host())
	}
}
