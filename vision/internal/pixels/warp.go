package pixels

import (
	"encoding/binary"
	"image"
)

// taps is one corner of the bilinear sample of each pixel of a row: its four bytes, and its weight.
type taps struct {
	pixels  []byte
	weights []float32
}

// Warp fills t with bilinear samples of p. The matrix m, in row-major order, takes a pixel of the
// tensor to its place in the picture, where pixel centres are whole numbers. Only the pixels within
// clip are read, unless that is empty, and all around them is the fill.
func Warp(k Kernels, t Target, p Picture, clip image.Rectangle, m [9]float64) error {
	r := resamplers.Get().(*resampler)
	defer r.release()
	if err := r.open(k, t, p); err != nil {
		return err
	}
	w, bounds, sums := &r.writer, p.Bounds(), &r.band.Sums[0]
	if clip.Empty() {
		clip = bounds
	}
	clip, m = r.source.stored(clip.Intersect(bounds).Sub(bounds.Min), m, bounds.Min)
	padded, columns := roundUp(w.Size.X, Group), lineOf(w.columns)
	r.row, r.other = resized(r.row, padded), resized(r.other, padded)
	for i := range r.taps {
		r.taps[i] = taps{resized(r.taps[i].pixels, 4*padded), resized(r.taps[i].weights, padded)}
		clear(r.taps[i].weights)
	}
	encoding := Packed4
	if r.source.encoding == Premultiplied {
		encoding = Premultiplied
	} else if r.source.encoding.Planar() {
		encoding = PackedYCbCr
	}
	for y, start := range w.rows {
		r.gather(clip, &m, y)
		for c := range sums {
			sums[c] = resized(sums[c], padded)
			clear(sums[c])
		}
		for _, corner := range r.taps {
			k.Blend(sums, encoding, r.source.matrix, corner.pixels, corner.weights)
		}
		for c, to := range w.channels[:w.Channels] {
			plane, filled := r.warpedPlane(c), w.element(c, t.Fill)-to.offset
			for x, outside := range r.other[:w.Size.X] {
				r.row[x] = plane[x]*to.gain + to.offset + outside*filled
			}
			w.store(c, start, columns, r.row)
		}
	}
	return nil
}

// warpedPlane returns the levels of a row for one channel of the tensor.
func (r *resampler) warpedPlane(c int) []float32 {
	if r.writer.Channels == 3 || r.source.encoding == Gray {
		return r.plane(c)
	}
	red, green, blue := r.plane(0), r.plane(1), r.plane(2)
	for x := range red {
		red[x] = luma[0]*red[x] + luma[1]*green[x] + luma[2]*blue[x]
	}
	return red
}

// stored returns clip, and a matrix to a picture that starts at origin, in the coordinates of the stored pixels.
func (s *source) stored(clip image.Rectangle, m [9]float64, origin image.Point) (image.Rectangle, [9]float64) {
	if s.Transpose {
		clip = image.Rect(clip.Min.Y, clip.Min.X, clip.Max.Y, clip.Max.X)
	}
	if s.MirrorX {
		clip.Min.X, clip.Max.X = s.width-clip.Max.X, s.width-clip.Min.X
	}
	if s.MirrorY {
		clip.Min.Y, clip.Max.Y = s.height-clip.Max.Y, s.height-clip.Min.Y
	}
	for i, w := range m[6:] {
		x, y := m[i]-float64(origin.X)*w, m[3+i]-float64(origin.Y)*w
		if s.Transpose {
			x, y = y, x
		}
		if s.MirrorX {
			x = float64(s.width-1)*w - x
		}
		if s.MirrorY {
			y = float64(s.height-1)*w - y
		}
		m[i], m[3+i] = x, y
	}
	return clip, m
}

// gather fills the taps of a row, and leaves in other the weight that falls outside clip.
func (r *resampler) gather(clip image.Rectangle, m *[9]float64, row int) {
	s, low, high, v := &r.source, clip.Min.Sub(image.Pt(1, 1)), clip.Max, float64(row)
	for i := range r.writer.Size.X {
		u := float64(i)
		scale := 1 / (m[6]*u + m[7]*v + m[8])
		x, y := (m[0]*u+m[1]*v+m[2])*scale, (m[3]*u+m[4]*v+m[5])*scale
		if !(x > float64(low.X) && x < float64(high.X) && y > float64(low.Y) && y < float64(high.Y)) { // or NaN
			x, y = float64(low.X), float64(low.Y)
		}
		left, top := int(x+1)-1, int(y+1)-1 // rounded down, since both are at least -1
		fx, fy := float32(x-float64(left)), float32(y-float64(top))
		weights, outside := [4]float32{(1 - fx) * (1 - fy), fx * (1 - fy), (1 - fx) * fy, fx * fy}, float32(0)
		var words [4]uint32
		if s.other == nil && left > low.X && left < high.X-1 && top > low.Y && top < high.Y-1 {
			words[0], words[1] = s.pair(left, top)
			words[2], words[3] = s.pair(left, top+1)
		} else {
			for corner := range words {
				at := image.Pt(left+corner&1, top+corner>>1)
				if at.In(clip) {
					words[corner] = s.word(at.X, at.Y)
				} else {
					weights[corner], outside = 0, outside+weights[corner]
				}
			}
		}
		r.other[i] = outside
		for corner := range r.taps {
			binary.LittleEndian.PutUint32(r.taps[corner].pixels[4*i:], words[corner])
			r.taps[corner].weights[i] = weights[corner]
		}
	}
}

// pair is word for a pixel and the next. Bytes that their encoding does not have may be anything.
func (s *source) pair(x, y int) (left, right uint32) {
	row := s.planes[0][y*s.strides[0]:]
	switch s.encoding {
	case Gray:
		return uint32(row[x]), uint32(row[x+1])
	case Packed3:
		return binary.LittleEndian.Uint32(row[3*x:]), binary.LittleEndian.Uint32(row[3*x+2:]) >> 8
	case Packed4, Premultiplied:
		return binary.LittleEndian.Uint32(row[4*x:]), binary.LittleEndian.Uint32(row[4*x+4:])
	default:
		i, j, cb, cr := s.chromaAt(x, y), s.chromaAt(x+1, y), s.planes[1], s.planes[2]
		size := s.encoding.Bytes()
		return uint32(row[x*size]) | uint32(cb[i])<<8 | uint32(cr[i])<<16, uint32(row[(x+1)*size]) | uint32(cb[j])<<8 | uint32(cr[j])<<16
	}
}

// word returns a pixel's bytes, with the first lowest.
func (s *source) word(x, y int) uint32 {
	if s.other != nil {
		p := s.otherAt(x, y)
		level := func(c int) uint32 { return uint32(clamp(p[c], 0, 255) + 0.5) }
		return level(0) | level(1)<<8 | level(2)<<16
	}
	row := s.planes[0][y*s.strides[0]:]
	switch s.encoding {
	case Gray:
		return uint32(row[x])
	case Packed3:
		return uint32(binary.LittleEndian.Uint16(row[3*x:])) | uint32(row[3*x+2])<<16
	case Packed4, Premultiplied:
		return binary.LittleEndian.Uint32(row[4*x:])
	default:
		at := s.chromaAt(x, y)
		return uint32(row[x*s.encoding.Bytes()]) | uint32(s.planes[1][at])<<8 | uint32(s.planes[2][at])<<16
	}
}
