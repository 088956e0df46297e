package picture

import (
	"bytes"
	"image"
	"image/color"
	"image/gif"
	"io"
	"math"
	"slices"

	"golang.org/x/image/webp"
)

// decodeWebP widens a lossy image's samples. VP8 has luma from 16 to 235 and chroma from 16 to 240,
// but its decoder returns them in an image.YCbCr, which is read as full-range.
func decodeWebP(r io.Reader) (image.Image, error) {
	img, err := webp.Decode(r)
	planes, lossy := img.(*image.YCbCr)
	if withAlpha, ok := img.(*image.NYCbCrA); ok {
		planes, lossy = &withAlpha.YCbCr, true
	}
	if err == nil && lossy {
		widen(planes.Y, 16, 0, 255.0/219)
		widen(planes.Cb, 128, 128, 255.0/224)
		widen(planes.Cr, 128, 128, 255.0/224)
	}
	return img, err
}

func widen(plane []byte, from, to, gain float64) {
	var table [256]byte
	for i := range table {
		table[i] = byte(min(max(math.Round((float64(i)-from)*gain+to), 0), 255))
	}
	for i, sample := range plane {
		plane[i] = table[sample]
	}
}

// decodeGIF returns the first frame on the whole screen. Package gif clears the colour of a
// transparent entry, which the file's own palette still has.
func decodeGIF(r io.Reader) (image.Image, error) {
	var header bytes.Buffer
	screen, err := gif.DecodeConfig(io.TeeReader(r, &header))
	if err != nil {
		return nil, err
	}
	img, err := gif.Decode(io.MultiReader(&header, r))
	if err != nil {
		return nil, err
	}
	frame := img.(*image.Paletted)
	global, _ := screen.ColorModel.(color.Palette)
	transparent := slices.Index(frame.Palette, color.Color(color.RGBA{}))
	if transparent >= 0 && len(global) == len(frame.Palette) && slices.Equal(global[:transparent], frame.Palette[:transparent]) {
		c := global[transparent].(color.RGBA)
		frame.Palette[transparent] = color.NRGBA{R: c.R, G: c.G, B: c.B}
	}
	whole := image.NewPaletted(image.Rect(0, 0, screen.Width, screen.Height), frame.Palette)
	for i := range whole.Pix {
		whole.Pix[i] = byte(max(transparent, 0))
	}
	for y := frame.Rect.Min.Y; y < frame.Rect.Max.Y; y++ {
		copy(whole.Pix[whole.PixOffset(frame.Rect.Min.X, y):], frame.Pix[frame.PixOffset(frame.Rect.Min.X, y):][:frame.Rect.Dx()])
	}
	return whole, nil
}
