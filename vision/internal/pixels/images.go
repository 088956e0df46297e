package pixels

import "image"

// Interleaved is rows of raw pixels.
type Interleaved struct {
	Pix                   []byte
	Width, Height, Stride int
	// Encoding is Packed3, Packed4, NV12 or YUYV.
	Encoding  Encoding
	BlueFirst bool
	Matrix    Matrix
	// Chroma is NV12's second plane.
	Chroma []byte
}

// Picture is an image, or raw pixels if Image is nil.
type Picture struct {
	Image image.Image
	Raw   Interleaved
}

// Bounds returns the picture's coordinates.
func (p Picture) Bounds() image.Rectangle {
	if p.Image == nil {
		return image.Rectangle{Max: image.Pt(p.Raw.Width, p.Raw.Height)}
	}
	return p.Image.Bounds()
}
