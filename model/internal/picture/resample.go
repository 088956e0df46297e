package picture

import (
	"image"
	"image/color"
	"math"
)

// Resample returns img at that size as planes of red, green and blue, or as one of gray, from 0 to 255.
// The filter is a triangle that widens as the image shrinks, as Pillow's bilinear one does.
func Resample(img image.Image, width, height int, gray bool) [][]float32 {
	bounds, planes := img.Bounds(), make([][]float32, 3)
	if gray {
		planes = planes[:1]
	}
	for c := range planes {
		planes[c] = make([]float32, width*height)
	}
	across, down := filters(bounds.Dx(), width), filters(bounds.Dy(), height)
	pixels, narrow := make([][3]float32, bounds.Dx()), make([]float32, width)
	// Each row of the image is read once, and added to the rows of the result from top on that it falls in.
	for y, top := 0, 0; y < bounds.Dy(); y++ {
		readRow(pixels, img, bounds.Min.Y+y, gray)
		for top < height && down[top].first+len(down[top].weights) <= y {
			top++
		}
		for c, plane := range planes {
			for x, f := range across {
				narrow[x] = 0
				for i, weight := range f.weights {
					narrow[x] += weight * pixels[f.first+i][c]
				}
			}
			for row := top; row < height && down[row].first <= y; row++ {
				weight, sums := down[row].weights[y-down[row].first], plane[row*width:][:width]
				for x, v := range narrow {
					sums[x] += weight * v
				}
			}
		}
	}
	return planes
}

// filter holds the weights of the pixels from first on that make one pixel of the result.
type filter struct {
	first   int
	weights []float32
}

func filters(from, to int) []filter {
	all, step := make([]filter, to), float64(from)/float64(to)
	radius := max(step, 1)
	for i := range all {
		centre := (float64(i) + 0.5) * step
		first, end := max(int(centre-radius+0.5), 0), min(int(centre+radius+0.5), from)
		weights, sum := make([]float32, end-first), float32(0)
		for k := range weights {
			weights[k] = float32(max(1-math.Abs(float64(first+k)+0.5-centre)/radius, 0))
			sum += weights[k]
		}
		for k := range weights {
			weights[k] /= sum
		}
		all[i] = filter{first, weights}
	}
	return all
}

// readRow fills pixels with red, green and blue, or with gray first.
func readRow(pixels [][3]float32, img image.Image, y int, gray bool) {
	left := img.Bounds().Min.X
	for x := range pixels {
		p := pixelAt(img, left+x, y)
		if gray {
			p[0] = 0.299*p[0] + 0.587*p[1] + 0.114*p[2]
		}
		pixels[x] = p
	}
}

// pixelAt spares the common kinds of image an allocation for each pixel.
func pixelAt(img image.Image, x, y int) [3]float32 {
	var c color.RGBA64
	switch img := img.(type) {
	case *image.NRGBA: // keeps the colour of a transparent pixel
		p := img.NRGBAAt(x, y)
		return [3]float32{float32(p.R), float32(p.G), float32(p.B)}
	case image.RGBA64Image:
		c = img.RGBA64At(x, y)
	default:
		c = color.RGBA64Model.Convert(img.At(x, y)).(color.RGBA64)
	}
	level := func(premultiplied uint16) float32 { return float32(premultiplied) * 255 / float32(max(c.A, 1)) }
	return [3]float32{level(c.R), level(c.G), level(c.B)}
}
