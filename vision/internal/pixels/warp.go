package pixels

import (
	"encoding/binary"
	"image"
	"slices"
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
	r.row, r.other, r.corners = resized(r.row, padded), resized(r.other, padded), slices.Grow(r.corners[:0], w.Size.X)[:w.Size.X]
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

// gather fills the taps of a row, and leaves in other the weight that falls outside clip. The pixels
// are read in a short loop of their own, so that many of its cache misses overlap.
func (r *resampler) gather(clip image.Rectangle, m *[9]float64, row int) {
	s, corners := &r.source, r.corners
	r.locateTaps(clip, m, row)
	clear(r.other)
	if s.other == nil {
		s.pairs(r.taps[0].pixels, r.taps[1].pixels, corners, clip, 0)
		s.pairs(r.taps[2].pixels, r.taps[3].pixels, corners, clip, 1)
	}
	for i, first := range corners {
		if s.other == nil && isInner(first, clip) {
			continue
		}
		for corner := range r.taps {
			at, word := first.Add(image.Pt(corner&1, corner>>1)), uint32(0)
			if at.In(clip) {
				word = s.word(at.X, at.Y)
			} else {
				r.taps[corner].weights[i], r.other[i] = 0, r.other[i]+r.taps[corner].weights[i]
			}
			binary.LittleEndian.PutUint32(r.taps[corner].pixels[4*i:], word)
		}
	}
}

// isInner reports whether a pixel, the next and the two below are all within clip.
func isInner(p image.Point, clip image.Rectangle) bool {
	return uint(p.X-clip.Min.X) < uint(max(clip.Dx()-1, 0)) && uint(p.Y-clip.Min.Y) < uint(max(clip.Dy()-1, 0))
}

// locateTaps sets each pixel's first corner, and the weights of all four.
func (r *resampler) locateTaps(clip image.Rectangle, m *[9]float64, row int) {
	corners, v := r.corners, float64(row)
	lowX, lowY, highX, highY := float64(clip.Min.X-1), float64(clip.Min.Y-1), float64(clip.Max.X), float64(clip.Max.Y)
	weights := func(corner int) []float32 { return r.taps[corner].weights[:len(corners)] }
	w0, w1, w2, w3 := weights(0), weights(1), weights(2), weights(3)
	x0, y0, z0 := m[1]*v+m[2], m[4]*v+m[5], m[7]*v+m[8]
	dx, dy, dz, scale, u := m[0], m[3], m[6], 1/z0, 0.0
	for i := range corners {
		if dz != 0 {
			scale = 1 / (dz*u + z0)
		}
		x, y := (dx*u+x0)*scale, (dy*u+y0)*scale
		if !(x > lowX && x < highX && y > lowY && y < highY) { // or NaN
			x, y = lowX, lowY
		}
		left, top := int(x+1)-1, int(y+1)-1 // rounded down, since both are at least -1
		fx, fy := float32(x-float64(left)), float32(y-float64(top))
		w0[i], w1[i], w2[i], w3[i] = (1-fx)*(1-fy), fx*(1-fy), (1-fx)*fy, fx*fy
		corners[i], u = image.Pt(left, top), u+1
	}
}

// pairs is word for each inner corner, or the pixel below it, and the next. Bytes that their encoding does not have may be anything.
func (s *source) pairs(left, right []byte, corners []image.Point, clip image.Rectangle, below int) {
	plane, stride, size, planar := s.planes[0], s.strides[0], s.encoding.Bytes(), s.encoding.Planar()
	cb, cr := s.planes[1], s.planes[2]
	for i, p := range corners {
		if !isInner(p, clip) {
			continue
		}
		var a, b uint32
		y := p.Y + below
		at := y*stride + p.X*size
		switch {
		case planar:
			j, k := s.chromaAt(p.X, y), s.chromaAt(p.X+1, y)
			a, b = uint32(plane[at])|uint32(cb[j])<<8|uint32(cr[j])<<16, uint32(plane[at+size])|uint32(cb[k])<<8|uint32(cr[k])<<16
		case size == 4:
			both := binary.LittleEndian.Uint64(plane[at:])
			a, b = uint32(both), uint32(both>>32)
		case size == 3:
			a, b = binary.LittleEndian.Uint32(plane[at:]), binary.LittleEndian.Uint32(plane[at+2:])>>8
		default:
			a, b = uint32(plane[at]), uint32(plane[at+1])
		}
		binary.LittleEndian.PutUint32(left[4*i:], a)
		binary.LittleEndian.PutUint32(right[4*i:], b)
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
