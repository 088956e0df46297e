package vision

import (
	"errors"
	"image"
	"io"

	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/internal/picture"
)

// Decode reads a JPEG, PNG, WebP, GIF, BMP or TIFF file, and turns it upright as its camera asked.
// Of a GIF it returns the first frame, and of a TIFF the first page. An image of over maxPixels
// is refused from its header, and 0 stands for 2^27.
func Decode(r io.Reader, maxPixels int) (_ image.Image, err error) {
	defer panics.Catch(&err)
	if r == nil {
		return nil, errors.New("the reader is nil")
	}
	return picture.Decode(r, maxPixels)
}
