package model

import (
	"bytes"
	"image"
	"os"

	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/internal/picture"
)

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
