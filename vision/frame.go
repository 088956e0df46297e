package vision

import (
	"cmp"
	"image"
	"image/color"

	"github.com/layoutopt/layoutopt/vision/internal/pixels"
)

// Order is the bytes of one pixel of a [Frame].
type Order uint8

// The orders. A fourth byte is ignored.
const (
	RGB Order = iota
	BGR
	RGBA
	BGRA
)

// Frame is interleaved bytes, as a camera, FFmpeg or OpenCV hands them over. A *Frame is an [image.Image].
type Frame struct {
	Pix           []byte
	Width, Height int
	// Stride is the bytes from one row to the next. 0 means that rows have no padding.
	Stride int
	Order  Order
}

func (f *Frame) interleaved() pixels.Interleaved {
	encoding := pixels.Packed3
	if f.Order >= RGBA {
		encoding = pixels.Packed4
	}
	return pixels.Interleaved{
		Pix: f.Pix, Width: f.Width, Height: f.Height, Stride: cmp.Or(f.Stride, f.Width*encoding.Bytes()),
		Encoding: encoding, BlueFirst: f.Order == BGR || f.Order == BGRA,
	}
}

// ColorModel returns [color.RGBAModel].
func (f *Frame) ColorModel() color.Model { return color.RGBAModel }

// Bounds starts at the origin.
func (f *Frame) Bounds() image.Rectangle { return image.Rectangle{Max: image.Pt(f.Width, f.Height)} }

// At returns an opaque colour, or a transparent one outside the frame.
func (f *Frame) At(x, y int) color.Color {
	raw := f.interleaved()
	at := y*raw.Stride + x*raw.Encoding.Bytes()
	if !image.Pt(x, y).In(f.Bounds()) || at < 0 || at+3 > len(f.Pix) {
		return color.RGBA{}
	}
	p := f.Pix[at:]
	if raw.BlueFirst {
		return color.RGBA{p[2], p[1], p[0], 255}
	}
	return color.RGBA{p[0], p[1], p[2], 255}
}
