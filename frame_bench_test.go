package layoutopt_test

import (
	"flag"
	"image"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/layoutopt/layoutopt"
	"github.com/layoutopt/layoutopt/vision"
)

var benchModel = flag.String("model", mobileNet, "the `file` that BenchmarkFrame and BenchmarkSession run")

func timed(f func()) float64 {
	start := time.Now()
	f()
	return time.Since(start).Seconds() * 1e3
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// BenchmarkFrame takes a 1080p frame to the model's input, in turns with a run of the model on one thread.
func BenchmarkFrame(b *testing.B) {
	p := compile(b, load(b, *benchModel), layoutopt.WithThreads(1))
	port, inputs, outputs := p.Inputs()[0], noise(p, 1), p.NewOutputs()
	bounds := image.Rect(0, 0, 1920, 1080)
	ycbcr, rgba, nrgba, gray := image.NewYCbCr(bounds, image.YCbCrSubsampleRatio420), image.NewRGBA(bounds), image.NewNRGBA(bounds), image.NewGray(bounds)
	bgr := &vision.Frame{Pix: make([]byte, 3*1920*1080), Width: 1920, Height: 1080, Order: vision.BGR}
	for _, plane := range [][]byte{ycbcr.Y, ycbcr.Cb, ycbcr.Cr, rgba.Pix, nrgba.Pix, gray.Pix, bgr.Pix} {
		_, _ = rand.NewChaCha8([32]byte{}).Read(plane) // it cannot fail
	}
	measure := func(name string, prepare func() error) {
		b.Run(name, func(b *testing.B) {
			var frames, runs []float64
			for b.Loop() {
				frames = append(frames, timed(func() { check(b, prepare()) }))
				runs = append(runs, timed(func() { check(b, p.RunInto(b.Context(), inputs, outputs)) }))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(frames), "frame-ms")
			b.ReportMetric(median(runs), "run-ms")
			b.ReportMetric(median(frames)/median(runs), "frame/run")
		})
	}
	for i, img := range []image.Image{ycbcr, rgba, nrgba, gray, bgr} {
		measure("FromImage/"+[]string{"YCbCr", "RGBA", "NRGBA", "Gray", "BGR"}[i], func() (err error) {
			inputs[0], _, err = vision.FromImage(img, port.Type, vision.Options{})
			return err
		})
	}
	measure("Letterbox", func() error {
		_, err := vision.Resize(inputs[0], 0, ycbcr, vision.Options{Fit: vision.Letterbox, Filter: vision.Bilinear})
		return err
	})
	measure("Warp", func() error {
		_, err := vision.Warp(inputs[0], 0, ycbcr, vision.Affine(0.6, 0.2, -400, -0.2, 0.6, 0), vision.Options{})
		return err
	})
}
