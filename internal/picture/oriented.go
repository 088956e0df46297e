package picture

import (
	"image"
	"image/color"
)

// Orientation says how stored pixels become the picture: they are mirrored, and then transposed.
type Orientation struct{ MirrorX, MirrorY, Transpose bool }

// Oriented is an image seen in another orientation, with bounds that start at the origin.
type Oriented struct {
	Stored image.Image
	Orientation
}

// ColorModel implements [image.Image].
func (o *Oriented) ColorModel() color.Model { return o.Stored.ColorModel() }

// Bounds implements [image.Image].
func (o *Oriented) Bounds() image.Rectangle {
	size := o.Stored.Bounds().Size()
	if o.Transpose {
		size.X, size.Y = size.Y, size.X
	}
	return image.Rectangle{Max: size}
}

// At implements [image.Image].
func (o *Oriented) At(x, y int) color.Color {
	bounds := o.Stored.Bounds()
	if o.Transpose {
		x, y = y, x
	}
	if o.MirrorX {
		x = bounds.Dx() - 1 - x
	}
	if o.MirrorY {
		y = bounds.Dy() - 1 - y
	}
	return o.Stored.At(bounds.Min.X+x, bounds.Min.Y+y)
}
