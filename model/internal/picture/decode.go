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

	"github.com/bep/imagemeta"
	"github.com/kovidgoyal/imaging/jpeg" // unlike image/jpeg, it takes any chroma sampling
	"golang.org/x/image/bmp"
	"golang.org/x/image/tiff"
	"golang.org/x/image/webp"

	"github.com/layoutopt/layoutopt/internal/base/pixels"
	"github.com/layoutopt/layoutopt/model/internal/stored"
)

// defaultMaxPixels is more than cameras give, and bounds what a small file can make us allocate.
const defaultMaxPixels = 1 << 27

// format is a kind of image file. One that cannot be read has only a name and signatures.
type format struct {
	name string
	// A file starts with one of the signatures, in which ? stands for any byte.
	signatures []string
	measure    func(io.Reader) (image.Config, error)
	decode     func(io.Reader) (image.Image, error)
	exif       imagemeta.ImageFormat
}

// The decoders are named here, since any package of a program can change what image.Decode uses.
var formats = []format{
	{"JPEG", []string{"\xff\xd8"}, jpeg.DecodeConfig, jpeg.Decode, imagemeta.JPEG},
	{"PNG", []string{"\x89PNG"}, png.DecodeConfig, png.Decode, imagemeta.PNG},
	{"WebP", []string{"RIFF????WEBP"}, webp.DecodeConfig, decodeWebP, imagemeta.WebP},
	{"GIF", []string{"GIF8"}, gif.DecodeConfig, decodeGIF, 0},
	{"BMP", []string{"BM????\x00\x00\x00\x00"}, bmp.DecodeConfig, bmp.Decode, 0},
	{"TIFF", []string{"II*\x00", "MM\x00*"}, tiff.DecodeConfig, tiff.Decode, imagemeta.TIFF},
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
func Decode(r *io.SectionReader, maxPixels int) (image.Image, error) {
	whole := func() *io.SectionReader { return io.NewSectionReader(r, 0, r.Size()) }
	head, err := io.ReadAll(io.LimitReader(whole(), headLength))
	if err != nil {
		return nil, err
	}
	f, known := formatOf(head)
	if !known {
		return nil, cmp.Or(stored.Placeholder(head), errors.New("this is not a JPEG, PNG, WebP, GIF, BMP or TIFF image"))
	}
	if f.decode == nil {
		return nil, fmt.Errorf("%s images cannot be read: convert this one to JPEG or PNG", f.name)
	}
	size, err := f.measure(whole())
	if err != nil {
		return nil, f.explain(whole(), err)
	}
	if maxPixels = cmp.Or(maxPixels, defaultMaxPixels); int64(size.Width)*int64(size.Height) > int64(maxPixels) {
		return nil, fmt.Errorf("an image of %dx%d is over the limit of %d pixels", size.Width, size.Height, maxPixels)
	}
	img, err := f.decode(whole())
	if err != nil {
		return nil, f.explain(whole(), err)
	}
	if turn := orientationOf(whole(), f.exif); turn != (pixels.Orientation{}) {
		return &pixels.Oriented{Stored: img, Orientation: turn}, nil
	}
	return img, nil
}

// explain tells a sound file that its decoder cannot read from a damaged one.
func (f format) explain(file io.Reader, err error) error {
	data, _ := io.ReadAll(file) // what could be read may still show the cause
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
	const progressiveFrame, firstArithmeticFrame, lastFrame, scan = 0xc2, 0xc9, 0xcf, 0xda
	progressive := false
	for len(data) >= 2 && data[0] == 0xff && data[1] != scan {
		marker, length := data[1], 0
		if marker != 0xd8 && len(data) >= 4 { // the start of the image has no length
			length = int(data[2])<<8 | int(data[3])
		}
		if marker >= firstArithmeticFrame && marker <= lastFrame {
			return "a JPEG with arithmetic coding"
		}
		progressive = progressive || marker == progressiveFrame
		data = data[min(2+length, len(data)):]
	}
	// In coded data a 0xff is followed by 0, so these can only be markers: the first restart, and the end.
	if progressive && bytes.Contains(data, []byte{0xff, 0xd0}) && bytes.Contains(data, []byte{0xff, 0xd9}) {
		return "a progressive JPEG with restart markers"
	}
	return ""
}

// exifOrientations holds the meanings of Exif's tag. Any other value is upright.
var exifOrientations = map[uint16]pixels.Orientation{
	2: {MirrorX: true},
	3: {MirrorX: true, MirrorY: true},
	4: {MirrorY: true},
	5: {Transpose: true},
	6: {MirrorY: true, Transpose: true},
	7: {MirrorX: true, MirrorY: true, Transpose: true},
	8: {MirrorX: true, Transpose: true},
}

func orientationOf(file io.ReadSeeker, f imagemeta.ImageFormat) (turn pixels.Orientation) {
	if f == 0 {
		return turn
	}
	// Viewers show an image whose Exif is damaged as it is stored, and so do we.
	_, _ = imagemeta.Decode(imagemeta.Options{
		R: file, ImageFormat: f, Sources: imagemeta.EXIF,
		ShouldHandleTag: func(tag imagemeta.TagInfo) bool { return tag.Namespace == "IFD0" && tag.Tag == "Orientation" },
		HandleTag: func(tag imagemeta.TagInfo) error {
			value, _ := tag.Value.(uint16)
			turn = exifOrientations[value]
			return imagemeta.ErrStopWalking
		},
	})
	return turn
}
