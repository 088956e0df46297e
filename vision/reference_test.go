package vision

import (
	"image"
	"image/color"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/picture"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func noise(random *rand.Rand, planes ...[]byte) {
	for _, plane := range planes {
		for i := range plane {
			plane[i] = byte(random.Uint32())
		}
	}
}

// randomImage returns noise of any kind, which may be part of a larger image, or turned.
func randomImage(random *rand.Rand, width, height int) image.Image {
	part := image.Rect(0, 0, width, height).Add(image.Pt(random.IntN(7)-1, random.IntN(4)))
	whole := part.Inset(-random.IntN(2))
	var img image.Image
	switch kind := random.IntN(12); kind {
	case 0:
		gray := image.NewGray(whole)
		noise(random, gray.Pix)
		img = gray.SubImage(part)
	case 1:
		straight := image.NewNRGBA(whole)
		noise(random, straight.Pix)
		img = straight.SubImage(part)
	case 2:
		premultiplied := image.NewRGBA(whole)
		noise(random, premultiplied.Pix)
		for i, level := range premultiplied.Pix {
			premultiplied.Pix[i] = min(level, premultiplied.Pix[i|3])
		}
		img = premultiplied.SubImage(part)
	case 3:
		ink := image.NewCMYK(whole)
		noise(random, ink.Pix)
		img = ink.SubImage(part)
	case 4, 5:
		frame := &Frame{Width: width, Height: height, Stride: 4*width + random.IntN(3), Order: Order(random.IntN(6)), Matrix: Matrix(random.IntN(3))}
		frame.Pix = make([]byte, frame.Stride*(height+(height+1)/2))
		noise(random, frame.Pix)
		return frame
	default:
		planes := image.NewYCbCr(whole, image.YCbCrSubsampleRatio(kind-6))
		noise(random, planes.Y, planes.Cb, planes.Cr)
		img = planes.SubImage(part)
	}
	if turn := random.IntN(16); turn < 8 {
		return &picture.Oriented{Stored: img, Orientation: picture.Orientation{MirrorX: turn&1 != 0, MirrorY: turn&2 != 0, Transpose: turn&4 != 0}}
	}
	return img
}

// levelsAt asks an image for red, green and blue, from 0 to 255.
func levelsAt(img image.Image, x, y int) [3]float64 {
	if c, straight := img.At(x, y).(color.NRGBA); straight {
		return [3]float64{float64(c.R), float64(c.G), float64(c.B)}
	}
	r, g, b, a := img.At(x, y).RGBA()
	factor := 255 / float64(max(a, 1))
	return [3]float64{float64(r) * factor, float64(g) * factor, float64(b) * factor}
}

// triangle averages the pixels within clip around a point. Pixel centres are halves.
func triangle(img image.Image, clip image.Rectangle, x, y, radiusX, radiusY float64) (sum [3]float64, weight float64) {
	for row := max(clip.Min.Y, int(y-radiusY)-1); row < min(clip.Max.Y, int(y+radiusY)+2); row++ {
		for column := max(clip.Min.X, int(x-radiusX)-1); column < min(clip.Max.X, int(x+radiusX)+2); column++ {
			w := max(1-math.Abs(float64(column)+0.5-x)/radiusX, 0) * max(1-math.Abs(float64(row)+0.5-y)/radiusY, 0)
			for c, level := range levelsAt(img, column, row) {
				sum[c] += w * level
			}
			weight += w
		}
	}
	return sum, weight
}

// wantPixels compares a tensor of 1 or 3 channels, rows and columns with a colour for each pixel.
func wantPixels(t *testing.T, got *graph.Tensor, tolerance float64, want func(x, y int) [3]float64) {
	t.Helper()
	values, height, width := got.Float64s(), got.Shape[1], got.Shape[2]
	for i := range height * width {
		levels := want(i%width, i/width)
		if got.Shape[0] == 1 {
			levels[0] = 0.299*levels[0] + 0.587*levels[1] + 0.114*levels[2]
		}
		for c := range got.Shape[0] {
			if v := values[c*height*width+i]; !(math.Abs(v-levels[c]) <= tolerance) {
				t.Fatalf("channel %d of (%d, %d) is %v, want %v", c, i%width, i/width, v, levels[c])
			}
		}
	}
}
