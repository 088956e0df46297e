package model

import (
	"image"
	"image/color"
	"slices"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
)

// twoPixels is 2 wide and 1 high, and does not start at the origin.
func twoPixels() image.Image {
	img := image.NewRGBA(image.Rect(5, 5, 7, 6))
	img.Set(5, 5, color.RGBA{255, 0, 51, 255})
	img.Set(6, 5, color.RGBA{0, 102, 255, 255})
	return img
}

func TestFromImage(t *testing.T) {
	bytesOf := func(e graph.Encoding) graph.Type { return graph.Type{Encoding: e, Shape: dims{3, 1, 2}} }
	for name, c := range map[string]struct {
		t    graph.Type
		o    ImageOptions
		want []float64
	}{
		"channels first": {t: graph.Float32(1, 3, 1, 2), want: []float64{1, 0, 0, 0.4, 0.2, 1}},
		"channels last":  {t: graph.Float32(2, 2, 3), o: ImageOptions{Scale: 1}, want: slices.Repeat([]float64{255, 0, 51, 0, 102, 255}, 2)},
		"blocked batch":  {t: graph.Float32(2, 3, 1, 2).In(formats.NCHW8), want: slices.Repeat([]float64{1, 0, 0, 0.4, 0.2, 1}, 2)},
		"normalized":     {t: graph.Float32(3, 1, 2), o: ImageOptions{BGR: true, Mean: []float32{0.2, 0, 1}, Deviation: []float32{0.5}}, want: []float64{0, 1.6, 0, 0.8, 0, -2}},
		"gray":           {t: graph.Float32(1, 2), want: []float64{0.3218, 0.3488}},
		"enlarged":       {t: graph.Float32(3, 1, 4), want: []float64{1, 0.75, 0.25, 0, 0, 0.1, 0.3, 0.4, 0.2, 0.4, 0.8, 1}},
		"shrunk":         {t: graph.Float32(3, 1, 1), want: []float64{0.5, 0.2, 0.6}},
		"int8 pixels":    {t: bytesOf(graph.Encoding{DType: formats.Int8, Scale: 0.1}), want: []float64{127, -128, -128, -26, -77, 127}},
		"quantized":      {t: bytesOf(graph.Encoding{DType: formats.Uint8, Scale: 0.01, ZeroPoint: 200}), o: ImageOptions{Mean: []float32{0.2}}, want: []float64{255, 180, 180, 220, 200, 255}},
	} {
		t.Run(name, func(t *testing.T) {
			want := graph.NewTensor(c.t)
			want.SetFloat64s(c.want)
			wantTensor(t, must(FromImage(twoPixels(), c.t, c.o)), want)
		})
	}
	_, err := FromImage(twoPixels(), graph.Float32(1, 4, 8, 8), ImageOptions{})
	wantError(t, err, "1 or 3 channels")
	_, err = FromImage(twoPixels(), graph.Float32(3, 8, 8), ImageOptions{Mean: []float32{1, 2}})
	wantError(t, err, "2 entries for 3 channels")
	_, err = FromImage(twoPixels(), graph.Float32(3, 8, 8), ImageOptions{Deviation: []float32{0}})
	wantError(t, err, "no finite numbers")
}
