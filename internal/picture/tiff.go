package picture

import (
	"bytes"
	"image"
	"image/color"
	"io"

	"golang.org/x/image/tiff"
)

// decodeTIFF mends what package tiff misreads, and refuses by name what it would take for something else.
func decodeTIFF(r io.Reader) (image.Image, error) {
	const group3, group4, blackIsZero = 3, 4, 1
	file, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	tag := func(name string) int {
		value, _ := tiffTag(file, name)
		return value
	}
	isFax := tag("Compression") == group3 || tag("Compression") == group4
	switch {
	case tag("Compression") == group3 && tag("T4Options")&1 != 0:
		return nil, tiff.UnsupportedError("a group 3 fax with 2-D coding")
	case !isFax && tag("FillOrder") == 2:
		return nil, tiff.UnsupportedError("bits in reverse order")
	case tag("PlanarConfiguration") == 2 && tag("SamplesPerPixel") > 1:
		return nil, tiff.UnsupportedError("channels in separate planes")
	}
	img, err := tiff.Decode(bytes.NewReader(file))
	if err != nil && tag("T4Options")&4 != 0 {
		err = tiff.UnsupportedError("a group 3 fax with fill bits")
	}
	switch img := img.(type) {
	case *image.Gray:
		// The runs that the fax code calls white only stand for zero bits.
		if isFax && tag("PhotometricInterpretation") == blackIsZero {
			for i, level := range img.Pix {
				img.Pix[i] = ^level
			}
		}
	case *image.Paletted:
		// Writers widen a palette's bytes by 256 or by 257, and the high byte undoes both.
		for i, c := range img.Palette {
			img.Palette[i] = color.RGBAModel.Convert(c)
		}
	}
	return img, err
}
