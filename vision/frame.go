package vision

import (
	"cmp"
	"image"
	"image/color"

	"github.com/layoutopt/layoutopt/graph"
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
	// NV12 is a plane of Y, and then one of Cb and Cr side by side for each 2x2 pixels, as hardware decoders give.
	NV12
	// YUYV is Y, Cb, Y and Cr for each two pixels of a row, as USB cameras give. It is also called YUY2.
	YUYV
)

// Matrix says how the bytes of an NV12 or a YUYV [Frame] stand for colours. The stream or the driver says which it is.
type Matrix uint8

// The matrices.
const (
	// BT601 has luma from 16 to 235. It is that of most cameras and of SD video, and the one that OpenCV assumes.
	BT601 Matrix = iota
	// BT709 has the same range, and is that of HD video.
	BT709
	// FullRange is BT.601 from 0 to 255, as in JPEG.
	FullRange
)

// Frame is raw bytes, as a camera, FFmpeg or OpenCV hands them over. A *Frame is an [image.Image].
type Frame struct {
	Pix           []byte
	Width, Height int
	// Stride is the bytes from one row to the next. 0 means that rows have no padding.
	Stride int
	Order  Order
	Matrix Matrix
	// Chroma is NV12's second plane, with the same stride. If it is nil, that follows Height rows of Pix.
	Chroma []byte
}

var (
	encodings = [...]pixels.Encoding{RGB: pixels.Packed3, BGR: pixels.Packed3, RGBA: pixels.Packed4, BGRA: pixels.Packed4, NV12: pixels.NV12, YUYV: pixels.YUYV}
	matrices  = [...]pixels.Matrix{BT601: pixels.Video601, BT709: pixels.Video709, FullRange: pixels.JPEG}

	errOrder  = graph.InputErrorf("", "the frame's order is none of RGB, BGR, RGBA, BGRA, NV12 and YUYV")
	errMatrix = graph.InputErrorf("", "the frame's matrix is none of BT601, BT709 and FullRange")
)

func (f *Frame) interleaved() (pixels.Interleaved, error) {
	switch {
	case f.Order > YUYV:
		return pixels.Interleaved{}, errOrder
	case f.Matrix > FullRange:
		return pixels.Interleaved{}, errMatrix
	}
	raw := pixels.Interleaved{
		Pix: f.Pix, Chroma: f.Chroma, Width: f.Width, Height: f.Height,
		Encoding: encodings[f.Order], Matrix: matrices[f.Matrix], BlueFirst: f.Order == BGR || f.Order == BGRA,
	}
	columns := f.Width
	if raw.Encoding.Planar() { // a row holds whole pairs
		columns += f.Width % 2
	}
	raw.Stride = cmp.Or(f.Stride, columns*raw.Encoding.Bytes())
	luma := raw.Stride * f.Height
	if f.Chroma == nil && luma >= 0 && luma < len(f.Pix) {
		raw.Chroma = f.Pix[luma:]
	}
	return raw, nil
}

// ColorModel returns [color.RGBAModel], or for NV12 and YUYV, whose levels are not whole, [color.RGBA64Model].
func (f *Frame) ColorModel() color.Model {
	if f.Order >= NV12 {
		return color.RGBA64Model
	}
	return color.RGBAModel
}

// Bounds starts at the origin.
func (f *Frame) Bounds() image.Rectangle { return image.Rectangle{Max: image.Pt(f.Width, f.Height)} }

// At returns an opaque colour, or a transparent one outside the frame.
func (f *Frame) At(x, y int) color.Color {
	raw, err := f.interleaved()
	if err != nil || !image.Pt(x, y).In(f.Bounds()) {
		return color.RGBA{}
	}
	// The three samples, as they lie.
	at := y*raw.Stride + x*raw.Encoding.Bytes()
	planes, offsets := [3][]byte{f.Pix, f.Pix, f.Pix}, [3]int{at, at + 1, at + 2}
	switch f.Order {
	case BGR, BGRA:
		offsets[0], offsets[2] = at+2, at
	case NV12:
		pair := y/2*raw.Stride + x&^1
		planes[1], planes[2], offsets[1], offsets[2] = raw.Chroma, raw.Chroma, pair, pair+1
	case YUYV:
		pair := y*raw.Stride + x/2*4
		offsets[1], offsets[2] = pair+1, pair+3
	}
	var p [3]byte
	for i, offset := range offsets {
		if offset < 0 || offset >= len(planes[i]) {
			return color.RGBA{}
		}
		p[i] = planes[i][offset]
	}
	if !raw.Encoding.Planar() {
		return color.RGBA{p[0], p[1], p[2], 255}
	}
	r, g, b := raw.Matrix.Factors().RGB(p[0], p[1], p[2])
	return color.RGBA64{uint16(r*257 + 0.5), uint16(g*257 + 0.5), uint16(b*257 + 0.5), 0xffff}
}
