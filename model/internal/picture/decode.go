// Package picture decodes images and resamples them.
package picture

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"io"

	"github.com/layoutopt/layoutopt/model/internal/stored"
)

const (
	// maxPixels is more than cameras give, and bounds what a small file can make us allocate.
	maxPixels = 1 << 27
	// headLength takes in the segments of a JPEG file that may come before its Exif one.
	headLength = 1 << 17
)

// Decode reads a PNG or JPEG image.
func Decode(r *io.SectionReader) (image.Image, error) {
	whole := func() io.Reader { return io.NewSectionReader(r, 0, r.Size()) }
	head, err := io.ReadAll(io.LimitReader(whole(), headLength))
	if err != nil {
		return nil, err
	}
	measure, decode, orientation := png.DecodeConfig, png.Decode, upright
	switch {
	case bytes.HasPrefix(head, []byte("\xff\xd8")):
		measure, decode, orientation = jpeg.DecodeConfig, jpeg.Decode, exifOrientation(head[2:])
	case !bytes.HasPrefix(head, []byte("\x89PNG")):
		return nil, cmp.Or(stored.Placeholder(head), errors.New("this is not a PNG or JPEG image"))
	}
	size, err := measure(whole())
	if err != nil {
		return nil, fmt.Errorf("the image is cut short or damaged: %w", err)
	}
	if int64(size.Width)*int64(size.Height) > maxPixels {
		return nil, fmt.Errorf("an image of %dx%d is over the limit of %d pixels", size.Width, size.Height, maxPixels)
	}
	img, err := decode(whole())
	if err != nil {
		return nil, fmt.Errorf("the image is cut short or damaged: %w", err)
	}
	if orientation == upright {
		return img, nil
	}
	return turned{img, orientation}, nil
}

// orientation says how stored pixels become the picture: they are mirrored, and then transposed.
type orientation struct{ mirrorX, mirrorY, transpose bool }

var upright orientation

// exifOrientations holds the meanings of Exif's tag. Any other value is upright.
var exifOrientations = map[uint16]orientation{
	2: {true, false, false}, 3: {true, true, false}, 4: {false, true, false},
	5: {false, false, true}, 6: {false, true, true}, 7: {true, true, true}, 8: {true, false, true},
}

// exifOrientation looks through the segments of a JPEG file.
func exifOrientation(segments []byte) orientation {
	const exifMarker = 0xe1
	for len(segments) >= 4 && segments[0] == 0xff {
		end := min(max(2+int(binary.BigEndian.Uint16(segments[2:])), 4), len(segments))
		if tiff, ok := bytes.CutPrefix(segments[4:end], []byte("Exif\x00\x00")); ok && segments[1] == exifMarker {
			return tiffOrientation(tiff)
		}
		segments = segments[end:]
	}
	return upright
}

func tiffOrientation(tiff []byte) orientation {
	const headerSize, entrySize, orientationTag = 8, 12, 0x112
	if len(tiff) < headerSize {
		return upright
	}
	var order binary.ByteOrder = binary.BigEndian
	if tiff[0] == 'I' {
		order = binary.LittleEndian
	}
	directory := tiff[min(order.Uint32(tiff[4:]), uint32(len(tiff)-2)):]
	entries := directory[2:min(2+entrySize*int(order.Uint16(directory)), len(directory))]
	for ; len(entries) >= entrySize; entries = entries[entrySize:] {
		if order.Uint16(entries) == orientationTag {
			return exifOrientations[order.Uint16(entries[8:])]
		}
	}
	return upright
}

// turned is a decoded image, whose bounds start at the origin, seen in its orientation.
type turned struct {
	image.Image
	orientation
}

func (t turned) Bounds() image.Rectangle {
	size := t.Image.Bounds().Size()
	if t.transpose {
		size.X, size.Y = size.Y, size.X
	}
	return image.Rectangle{Max: size}
}

func (t turned) At(x, y int) color.Color {
	size := t.Image.Bounds().Size()
	if t.transpose {
		x, y = y, x
	}
	if t.mirrorX {
		x = size.X - 1 - x
	}
	if t.mirrorY {
		y = size.Y - 1 - y
	}
	return t.Image.At(x, y)
}
