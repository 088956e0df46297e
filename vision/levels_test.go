package vision

import (
	"image"
	"image/color"
	"math"
	"slices"
	"strings"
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

func TestLevels(t *testing.T) {
	bytesOf := func(e graph.Encoding) graph.Type { return graph.Type{Encoding: e, Shape: []int{3, 1, 2}} }
	for name, c := range map[string]struct {
		t    graph.Type
		o    Options
		want []float64
	}{
		"channels first": {t: graph.Float32(1, 3, 1, 2), want: []float64{1, 0, 0, 0.4, 0.2, 1}},
		"channels last":  {t: graph.Float32(2, 2, 3), o: Options{Scale: 1}, want: slices.Repeat([]float64{255, 0, 51, 0, 102, 255}, 2)},
		"blocked batch":  {t: graph.Float32(2, 3, 1, 2).In(formats.NCHW8), want: slices.Repeat([]float64{1, 0, 0, 0.4, 0.2, 1}, 2)},
		"normalized":     {t: graph.Float32(3, 1, 2), o: Options{BGR: true, Mean: []float32{0.2, 0, 1}, Deviation: []float32{0.5}}, want: []float64{0, 1.6, 0, 0.8, 0, -2}},
		"gray":           {t: graph.Float32(1, 2), want: []float64{0.3218, 0.3488}},
		"enlarged":       {t: graph.Float32(3, 1, 4), want: []float64{1, 0.75, 0.25, 0, 0, 0.1, 0.3, 0.4, 0.2, 0.4, 0.8, 1}},
		"shrunk":         {t: graph.Float32(3, 1, 1), want: []float64{0.5, 0.2, 0.6}},
		"int8 pixels":    {t: bytesOf(graph.Encoding{DType: formats.Int8, Scale: 0.1}), want: []float64{127, -128, -128, -26, -77, 127}},
		"quantized":      {t: bytesOf(graph.Encoding{DType: formats.Uint8, Scale: 0.01, ZeroPoint: 200}), o: Options{Mean: []float32{0.2}}, want: []float64{255, 180, 180, 220, 200, 255}},
	} {
		t.Run(name, func(t *testing.T) {
			got, _, err := FromImage(twoPixels(), c.t, c.o)
			if err != nil {
				t.Fatal(err)
			}
			if !slices.EqualFunc(got.Float64s(), c.want, func(a, b float64) bool { return math.Abs(a-b) <= 1e-4*math.Abs(b)+1e-5 }) {
				t.Errorf("got %v, want %v", got.Float64s(), c.want)
			}
		})
	}
	for want, c := range map[string]struct {
		channels int
		o        Options
	}{
		"1 or 3 channels":          {4, Options{}},
		"2 entries for 3 channels": {3, Options{Mean: []float32{1, 2}}},
		"no finite numbers":        {3, Options{Deviation: []float32{0}}},
	} {
		if _, _, err := FromImage(twoPixels(), graph.Float32(1, c.channels, 8, 8), c.o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
