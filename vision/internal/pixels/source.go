package pixels

import (
	"fmt"
	"image"
	"image/color"
	"reflect"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/picture"
)

// source is a picture's stored pixels, counted from 0.
type source struct {
	picture.Orientation
	width, height int
	encoding      Encoding
	matrix        Matrix
	blueFirst     bool
	planes        [3][]byte
	// strides are those of the first plane, and of the other two.
	strides [2]int
	// phase is the first pixel's place among those that share its chroma, and 1<<rowShift rows share theirs.
	phase    image.Point
	rowShift int
	// columnShift and chromaStep are the encoding's, kept at hand for a warp's inner loop.
	columnShift, chromaStep int
	// other, if not nil, is an image that has to be asked for each pixel, from origin on.
	other  image.Image
	origin image.Point
}

// maxStride keeps the offsets within a band in 32 bits.
const maxStride = 1 << 28

var errEmpty = graph.InputErrorf("", "the image is empty")

var subsamplings = [...]struct {
	encoding Encoding
	rowShift int
}{
	image.YCbCrSubsampleRatio444: {YCbCr1, 0},
	image.YCbCrSubsampleRatio422: {YCbCr2, 0},
	image.YCbCrSubsampleRatio420: {YCbCr2, 1},
	image.YCbCrSubsampleRatio440: {YCbCr1, 1},
	image.YCbCrSubsampleRatio411: {YCbCr4, 0},
	image.YCbCrSubsampleRatio410: {YCbCr4, 1},
}

// read finds p's pixels, and checks that its buffers hold them all, since kernels do not.
func (s *source) read(p Picture) error {
	v := reflect.ValueOf(p.Image)
	if v.Kind() == reflect.Pointer && v.IsNil() || p.Bounds().Empty() {
		return errEmpty
	}
	*s = source{}
	if o, ok := p.Image.(*picture.Oriented); ok {
		s.Orientation, p.Image = o.Orientation, o.Stored
	}
	bounds := p.Bounds()
	s.width, s.height, s.origin = bounds.Dx(), bounds.Dy(), bounds.Min
	switch img := p.Image.(type) {
	case nil:
		return s.readRaw(&p.Raw)
	case *image.Gray:
		s.encoding, s.planes[0], s.strides[0] = Gray, img.Pix, img.Stride
	case *image.NRGBA:
		s.encoding, s.planes[0], s.strides[0] = Packed4, img.Pix, img.Stride
	case *image.RGBA:
		s.encoding, s.planes[0], s.strides[0] = Premultiplied, img.Pix, img.Stride
	case *image.YCbCr:
		s.readYCbCr(img)
	case *image.NYCbCrA:
		s.readYCbCr(&img.YCbCr)
	default:
		s.encoding, s.other = Packed4, img
	}
	if s.other != nil {
		return nil
	}
	err := checkPlane(s.planes[0], s.strides[0], s.width, s.encoding.Bytes(), s.height)
	for i := 1; i < 3 && err == nil && s.encoding.Planar(); i++ {
		columns, rows := (s.width-1+s.phase.X)>>s.encoding.ChromaShift()+1, (s.height-1+s.phase.Y)>>s.rowShift+1
		err = checkPlane(s.planes[i], s.strides[1], columns, 1, rows)
	}
	return err
}

func (s *source) readRaw(raw *Interleaved) error {
	s.encoding, s.matrix, s.blueFirst = raw.Encoding, raw.Matrix, raw.BlueFirst
	s.planes[0], s.strides = raw.Pix, [2]int{raw.Stride, raw.Stride}
	if err := checkPlane(raw.Pix, raw.Stride, s.width, s.encoding.Bytes(), s.height); err != nil || !s.encoding.Planar() {
		return err
	}
	chroma, cb, cr := raw.Pix, 1, 3
	if s.encoding == NV12 {
		chroma, cb, cr, s.rowShift = raw.Chroma, 0, 1, 1
	}
	if err := checkPlane(chroma, raw.Stride, (s.width+1)/2, s.encoding.ChromaStep(), (s.height-1)>>s.rowShift+1); err != nil {
		return fmt.Errorf("chroma: %w", err)
	}
	s.planes[1], s.planes[2] = chroma[cb:], chroma[cr:]
	return nil
}

func (s *source) readYCbCr(img *image.YCbCr) {
	// Package image rounds chroma coordinates towards zero, so below zero they are irregular.
	if s.origin.X < 0 || s.origin.Y < 0 || uint(img.SubsampleRatio) >= uint(len(subsamplings)) {
		s.encoding, s.other = Packed4, img
		return
	}
	sampling := subsamplings[img.SubsampleRatio]
	s.encoding, s.rowShift = sampling.encoding, sampling.rowShift
	s.planes, s.strides = [3][]byte{img.Y, img.Cb, img.Cr}, [2]int{img.YStride, img.CStride}
	s.phase = image.Pt(s.origin.X%(1<<s.encoding.ChromaShift()), s.origin.Y%(1<<s.rowShift))
}

func checkPlane(plane []byte, stride, columns, pixelBytes, rows int) error {
	if columns > maxStride || stride < columns*pixelBytes || stride > maxStride {
		return graph.InputErrorf("", "the image's stride is %d bytes, for rows of %d pixels of %d bytes", stride, columns, pixelBytes)
	}
	rest := len(plane) - columns*pixelBytes
	if rest < 0 || rest/stride < rows-1 {
		return graph.InputErrorf("", "the image's buffer has %d bytes, too few for %d rows that are %d bytes apart", len(plane), rows, stride)
	}
	return nil
}

// chromaAt returns the offset of a pixel's chroma.
func (s *source) chromaAt(x, y int) int {
	return (y+s.phase.Y)>>(s.rowShift&3)*s.strides[1] + (x+s.phase.X)>>(s.columnShift&3)*s.chromaStep // the masks spare checks of the shifts
}

// locate points b at its rows, from (x, y) on.
func (s *source) locate(b *Band, x, y int) {
	b.Encoding, b.Matrix, b.Planes[0] = s.encoding, s.matrix, s.planes[0][y*s.strides[0]+x*s.encoding.Bytes():]
	for row := range b.Rows {
		b.Offsets[0][row] = int32(row * s.strides[0])
	}
	if s.encoding.Planar() {
		first := s.chromaAt(x, y)
		b.Planes[1], b.Planes[2], b.Phase = s.planes[1][first:], s.planes[2][first:], (x+s.phase.X)%(1<<s.encoding.ChromaShift())
		for row := range b.Rows {
			b.Offsets[1][row] = int32(s.chromaAt(x, y+row) - first)
		}
	}
}

// accumulateOther is Kernels.Accumulate for an image that has no encoding.
func (s *source) accumulateOther(b *Band, left, top, width int) {
	for row := range b.Rows {
		for x := range width {
			p := s.otherAt(left+x, top+row)
			for i := range b.Results {
				for c, level := range p {
					b.Sums[i][c][x] += b.Weights[i][row] * level
				}
			}
		}
	}
}

// otherAt returns red, green and blue from 0 to 255. A transparent pixel keeps its colour, where that is stored.
func (s *source) otherAt(x, y int) [3]float32 {
	x, y = x+s.origin.X, y+s.origin.Y
	switch img := s.other.(type) {
	case *image.Paletted:
		index := int(img.ColorIndexAt(x, y))
		if index < len(img.Palette) {
			return LevelsOf(img.Palette[index])
		}
		return [3]float32{}
	case *image.NRGBA64:
		c := img.NRGBA64At(x, y)
		return divided(uint32(c.R), uint32(c.G), uint32(c.B), 0xffff)
	case image.RGBA64Image:
		c := img.RGBA64At(x, y)
		return divided(uint32(c.R), uint32(c.G), uint32(c.B), uint32(c.A))
	default:
		return LevelsOf(img.At(x, y))
	}
}

// LevelsOf returns red, green and blue from 0 to 255, without the alpha.
func LevelsOf(c color.Color) [3]float32 {
	if c, ok := c.(color.NRGBA); ok {
		return [3]float32{float32(c.R), float32(c.G), float32(c.B)}
	}
	return divided(c.RGBA())
}

func divided(r, g, b, alpha uint32) [3]float32 {
	a := float32(max(alpha, 1))
	return [3]float32{float32(r) * 255 / a, float32(g) * 255 / a, float32(b) * 255 / a}
}
