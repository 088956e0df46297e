package model

import (
	"bytes"
	"image"
	"io"
	"os"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/internal/base/pixels"
	"github.com/layoutopt/layoutopt/model/internal/picture"
)

// ImageOptions turn a pixel's channel p, from 0 to 255, into (p*Scale - Mean) / Deviation.
//
// A quantized tensor gets that number quantized. But with no Scale, Mean or Deviation,
// a tensor of bytes gets the pixels themselves: as they are in uint8, and less 128 in int8.
type ImageOptions struct {
	// Scale is 1/255 if it is 0, or 1 for integers with no scale of their own.
	Scale float32
	// Mean and Deviation have one entry, or one for each channel in the tensor's order. Empty, they are 0 and 1.
	Mean, Deviation []float32
	// BGR puts blue first, as OpenCV does.
	BGR bool
}

// IsImage reports whether a file starts as an image does, even one of a kind that ReadImage can only name.
func IsImage(path string) (is bool) {
	peek(path, func(r io.Reader) { is = picture.Is(r) })
	return is
}

// ReadImage reads a JPEG, PNG, WebP, GIF, BMP or TIFF file, whatever its name. A photo is turned
// upright as its camera asked. Of a GIF it returns the first frame, and of a TIFF the first page.
func ReadImage(path string) (_ image.Image, err error) {
	defer panics.Catch(&err)
	f, err := os.Open(path)
	if err != nil {
		return nil, inFile(path, err)
	}
	defer f.Close()
	img, err := picture.Decode(f, 0)
	return img, inFile(path, err)
}

// DecodeImage is ReadImage for a file in memory. An image of over maxPixels is refused before it
// is decoded. 0 stands for the limit of ReadImage, which is 2^27.
func DecodeImage(data []byte, maxPixels int) (_ image.Image, err error) {
	defer panics.Catch(&err)
	img, err := picture.Decode(bytes.NewReader(data), maxPixels)
	return img, inFile("", err)
}

// FromImage returns img as a tensor of type t, stretched to its size with an antialiased bilinear filter.
//
// The shape says how: one axis of 1 or 3 channels, first or last, for gray or colour, with the
// height and width, and perhaps a batch before them, which gets the image in each place.
// Transparency is dropped.
//
// This package links no generated code. Package vision does the same many times faster.
func FromImage(img image.Image, t graph.Type, o ImageOptions) (_ *graph.Tensor, err error) {
	defer panics.Catch(&err)
	return pixels.Stretch(pixels.Portable{}, t, pixels.Levels(o), pixels.Picture{Image: img})
}
