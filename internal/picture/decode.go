// Package picture decodes image files.
package picture

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"image"
	"image/gif"
	"image/png"
	"io"

	"github.com/kovidgoyal/imaging/jpeg" // unlike image/jpeg, it takes any chroma sampling
	"golang.org/x/image/bmp"
	"golang.org/x/image/tiff"
	"golang.org/x/image/webp"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/download"
)

// The limits are more than cameras give, and bound what a small file can make us allocate.
const (
	defaultMaxPixels = 1 << 27
	// maxSide is for decoders and the resampler, which take tens of bytes for each pixel of a row.
	maxSide      = 1 << 20
	maxFileBytes = 1 << 30
)

// format is a kind of image file. One that cannot be read has only a name and signatures.
type format struct {
	name string
	// A file starts with one of the signatures, in which ? stands for any byte.
	signatures []string
	measure    func(io.Reader) (image.Config, error)
	decode     func(io.Reader) (image.Image, error)
	// metadata, if not nil, returns the blocks of a file that may hold Exif or XMP.
	metadata func(file []byte) [][]byte
}

// The decoders are named here, since any package of a program can change what image.Decode uses.
var formats = []format{
	{"JPEG", []string{"\xff\xd8"}, jpeg.DecodeConfig, jpeg.Decode, jpegMetadata},
	{"PNG", []string{"\x89PNG"}, png.DecodeConfig, png.Decode, pngMetadata},
	{"WebP", []string{"RIFF????WEBP"}, webp.DecodeConfig, decodeWebP, webpMetadata},
	{"GIF", []string{"GIF8"}, gif.DecodeConfig, decodeGIF, nil},
	{"BMP", []string{"BM????\x00\x00\x00\x00"}, bmp.DecodeConfig, bmp.Decode, nil},
	{"TIFF", []string{"II*\x00", "MM\x00*"}, tiff.DecodeConfig, decodeTIFF, tiffMetadata},
	{name: "HEIC", signatures: []string{"????ftyphe", "????ftypmif1", "????ftypmsf1"}},
	{name: "AVIF", signatures: []string{"????ftypavi"}},
	{name: "JPEG XL", signatures: []string{"\xff\x0a", "????JXL "}},
	{name: "JPEG 2000", signatures: []string{"????jP  ", "\xff\x4f\xff\x51"}},
	{name: "BigTIFF", signatures: []string{"II+\x00", "MM\x00+"}},
	{name: "Photoshop", signatures: []string{"8BPS"}},
	{name: "Netpbm", signatures: []string{"P4\n", "P5\n", "P6\n"}},
	{name: "SVG", signatures: []string{"<svg"}},
}

const headLength = 256

// Is reports whether r starts as an image file does.
func Is(r io.Reader) bool {
	head, _ := io.ReadAll(io.LimitReader(r, headLength)) // what cannot be read is no image
	_, known := formatOf(head)
	return known
}

func formatOf(head []byte) (format, bool) {
	for _, f := range formats {
		for _, signature := range f.signatures {
			matches := len(head) >= len(signature)
			for i := 0; matches && i < len(signature); i++ {
				matches = signature[i] == '?' || signature[i] == head[i]
			}
			if matches {
				return f, true
			}
		}
	}
	return format{}, false
}

// Decode reads an image of at most maxPixels, or of the default limit if that is 0.
// One that is over a limit is refused from its header. Every error but r's own is a [graph.InputError].
func Decode(r io.Reader, maxPixels int) (image.Image, error) {
	var file bytes.Buffer
	r = io.TeeReader(io.LimitReader(r, maxFileBytes+1), &file)
	head, err := io.ReadAll(io.LimitReader(r, headLength))
	if err != nil {
		return nil, err
	}
	f, known := formatOf(head)
	if !known {
		return nil, &graph.InputError{Err: cmp.Or(download.Check(head), errors.New("this is not a JPEG, PNG, WebP, GIF, BMP or TIFF image"))}
	}
	if f.decode == nil {
		return nil, graph.InputErrorf("", "%s images cannot be read: convert this one to JPEG or PNG", f.name)
	}
	size, fault := f.measure(io.MultiReader(bytes.NewReader(head), r))
	maxPixels = cmp.Or(maxPixels, defaultMaxPixels)
	switch {
	case int64(size.Width)*int64(size.Height) > int64(maxPixels):
		return nil, graph.InputErrorf("", "an image of %dx%d is over the limit of %d pixels", size.Width, size.Height, maxPixels)
	case max(size.Width, size.Height) > maxSide:
		return nil, graph.InputErrorf("", "an image of %dx%d is over the limit of %d pixels on a side", size.Width, size.Height, maxSide)
	}
	if _, err := io.Copy(io.Discard, r); err != nil {
		return nil, err
	}
	if file.Len() > maxFileBytes {
		return nil, graph.InputErrorf("", "the image's file is over the limit of %d MiB", maxFileBytes>>20)
	}
	if fault != nil {
		return nil, &graph.InputError{Err: f.explain(file.Bytes(), fault)}
	}
	img, err := f.decode(bytes.NewReader(file.Bytes()))
	if err != nil {
		return nil, &graph.InputError{Err: f.explain(file.Bytes(), err)}
	}
	turn := f.orientation(file.Bytes())
	if turn == (Orientation{}) {
		return img, nil
	}
	return &Oriented{Stored: img, Orientation: turn}, nil
}

// explain tells a sound file that its decoder cannot read from a damaged one.
func (f format) explain(data []byte, err error) error {
	var kind string
	switch {
	case f.name == "JPEG":
		kind = unreadableJPEG(data)
	case f.name == "WebP" && bytes.Contains(data[:min(len(data), 1<<12)], []byte("ANIM")):
		kind = "an animated WebP"
	}
	switch {
	case kind != "":
		return fmt.Errorf("%s cannot be read: save it again as a plain JPEG or a PNG", kind)
	case isA[jpeg.UnsupportedError](err), isA[png.UnsupportedError](err), isA[tiff.UnsupportedError](err), errors.Is(err, bmp.ErrUnsupported):
		return fmt.Errorf("this kind of %s cannot be read: %w", f.name, err)
	}
	return fmt.Errorf("the %s image is cut short or damaged: %w", f.name, err)
}

func isA[E error](err error) bool {
	_, is := errors.AsType[E](err)
	return is
}

// unreadableJPEG names the kind of a whole JPEG file that the decoder is known to fail on, or returns "".
func unreadableJPEG(data []byte) string {
	const progressiveFrame, firstArithmeticFrame, lastFrame = 0xc2, 0xc9, 0xcf
	progressive := false
	for marker := range jpegSegments(data) {
		if marker >= firstArithmeticFrame && marker <= lastFrame {
			return "a JPEG with arithmetic coding"
		}
		progressive = progressive || marker == progressiveFrame
	}
	// In coded data a 0xff is followed by 0, so these can only be markers: the first restart, and the end.
	_, data, _ = bytes.Cut(data, []byte{0xff, jpegScan})
	if progressive && bytes.Contains(data, []byte{0xff, 0xd0}) && bytes.Contains(data, []byte{0xff, 0xd9}) {
		return "a progressive JPEG with restart markers"
	}
	return ""
}
