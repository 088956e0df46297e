package pixels

import (
	"image"
	"math"
	"math/bits"
	"slices"
	"sync"

	"github.com/layoutopt/layoutopt/graph"
)

// Axis places a picture along one axis of a tensor: position p there shows Start + p*Step of the
// picture, where pixel i covers i to i+1. Only the picture's pixels from Low up to High are read.
type Axis struct {
	Start, Step float64
	Low, High   int
}

func (a Axis) centre(i int) float64 { return a.Start + (float64(i)+0.5)*a.Step }

// covered returns the pixels, of n, whose centres lie in the picture.
func (a Axis) covered(n int) (from, to int) {
	for from < n && a.centre(from) < float64(a.Low) {
		from++
	}
	for to = n; to > from && a.centre(to-1) >= float64(a.High); {
		to--
	}
	return from, to
}

// resampler is the memory of one resize or warp.
type resampler struct {
	kernels Kernels
	source  source
	writer  writer
	band    Band
	filters Filters
	// row and other are room for a row of the result, and weights for the vertical filters of two.
	row, other []float32
	weights    [2][]float32
	taps       [4]taps
	// corners holds the top left tap of each pixel of a warp's row.
	corners []image.Point
}

var resamplers = sync.Pool{New: func() any { return new(resampler) }}

func (r *resampler) open(k Kernels, t Target, p Picture) error {
	r.kernels = k
	if err := r.source.read(p); err != nil {
		return err
	}
	r.source.columnShift, r.source.chromaStep = r.source.encoding.ChromaShift(), r.source.encoding.ChromaStep()
	return r.writer.open(t)
}

// release drops the caller's buffers, so that the pool does not keep them alive.
func (r *resampler) release() {
	r.source, r.writer.data, r.band.Planes = source{}, nil, [3][]byte{}
	resamplers.Put(r)
}

// Stretch returns a tensor with the whole of p in each slot, antialiased.
func Stretch(k Kernels, t graph.Type, l Levels, p Picture) (*graph.Tensor, error) {
	if _, err := GeometryOf(t); err != nil {
		return nil, err
	}
	tensor := graph.NewTensor(t)
	_, _, err := Resize(k, Target{Tensor: tensor, All: true, Levels: l}, p, true, func(b image.Rectangle, size image.Point) (x, y Axis) {
		return Axis{float64(b.Min.X), float64(b.Dx()) / float64(size.X), b.Min.X, b.Max.X},
			Axis{float64(b.Min.Y), float64(b.Dy()) / float64(size.Y), b.Min.Y, b.Max.Y}
	})
	if err != nil {
		return nil, err
	}
	return tensor, nil
}

// Resize fills t with p, placed as place says of its bounds and of the tensor's size, and returns that placement.
// The filter is a triangle. With antialias it widens as the picture shrinks, as Pillow's bilinear one does.
func Resize(k Kernels, t Target, p Picture, antialias bool, place func(bounds image.Rectangle, size image.Point) (x, y Axis)) (x, y Axis, err error) {
	r := resamplers.Get().(*resampler)
	defer r.release()
	if err := r.open(k, t, p); err != nil {
		return x, y, err
	}
	bounds, w := p.Bounds(), &r.writer
	x, y = place(bounds, w.Size)
	across, down := newSpan(x, bounds.Min.X, bounds.Max.X, w.Size.X), newSpan(y, bounds.Min.Y, bounds.Max.Y, w.Size.Y)
	r.fillAround(image.Rect(across.from, down.from, across.to, down.to), t.Fill)
	if across.from == across.to || down.from == down.to {
		return x, y, nil
	}
	across.offsets, down.offsets = w.columns[across.from:across.to], w.rows[down.from:down.to]

	// The stored pixels are resized as they lie, and the result is written in its orientation.
	if r.source.Transpose {
		across, down = down, across
	}
	if r.source.MirrorX {
		across.mirror(r.source.width)
	}
	if r.source.MirrorY {
		down.mirror(r.source.height)
	}
	if antialias {
		across.radius, down.radius = max(across.Step, 1), max(down.Step, 1)
	}
	r.resize(&across, &down)
	return x, y, nil
}

// span is the part of an axis that the picture covers, with both counted from 0.
type span struct {
	Axis
	from, to int
	radius   float64
	offsets  []int
}

func newSpan(a Axis, low, high, n int) span {
	s := span{Axis: Axis{a.Start - float64(low), a.Step, max(a.Low, low) - low, min(a.High, high) - low}, radius: 1}
	s.from, s.to = s.covered(n)
	s.Start += float64(s.from) * s.Step
	return s
}

func (s *span) mirror(size int) {
	s.Start, s.Low, s.High = float64(size)-s.Start-float64(len(s.offsets))*s.Step, size-s.High, size-s.Low
	slices.Reverse(s.offsets)
}

// window returns the source pixels that make pixel i.
func (s *span) window(i int) (first, end int) {
	centre := s.centre(i)
	first = min(max(int(centre-s.radius+0.5), s.Low), s.High-1)
	return first, max(min(int(centre+s.radius+0.5), s.High), first+1)
}

// weigh fills weights with those of pixel i's window, which starts at first.
func (s *span) weigh(weights []float32, i, first int) {
	distance, sum := float64(first)+0.5-s.centre(i), float32(0)
	for k := range weights {
		weights[k] = float32(max(1-math.Abs(distance+float64(k))/s.radius, 0))
		sum += weights[k]
	}
	for k := range weights {
		weights[k] /= sum
	}
}

func (r *resampler) fillAround(inside image.Rectangle, colour [3]float32) {
	w := &r.writer
	if inside.Size() == w.Size {
		return
	}
	whole, left, right := lineOf(w.columns), lineOf(w.columns[:inside.Min.X]), lineOf(w.columns[inside.Max.X:])
	r.row = resized(r.row, w.Size.X)
	for c := range w.Channels {
		fill(r.row, w.element(c, colour))
		for y, start := range w.rows {
			if y < inside.Min.Y || y >= inside.Max.Y {
				w.store(c, start, whole, r.row)
				continue
			}
			w.store(c, start, left, r.row)
			w.store(c, start, right, r.row)
		}
	}
}

func fill(s []float32, v float32) {
	for i := range s {
		s[i] = v
	}
}

func roundUp(n, unit int) int { return (n + unit - 1) / unit * unit }

// makeFilters returns the source columns that the filters read.
func (r *resampler) makeFilters(across *span) (left, width int) {
	f, n := &r.filters, len(across.offsets)
	f.Taps = 0
	for x := range n {
		first, end := across.window(x)
		f.Taps = max(f.Taps, end-first)
	}
	switch {
	case f.Taps <= 4:
		f.Taps = 4
	case f.Taps <= 32:
		f.Taps = roundUp(f.Taps, 8)
	default:
		f.Taps = 1 << bits.Len(uint(f.Taps-1))
	}
	f.Starts = resized(f.Starts, roundUp(n, Group))
	f.Weights = resized(f.Weights, len(f.Starts)*f.Taps)
	clear(f.Starts)
	clear(f.Weights)
	left, _ = across.window(0)
	for x := range n {
		first, end := across.window(x)
		f.Starts[x], width = int32(4*(first-left)), end-left
		across.weigh(f.Weights[x*f.Taps:][:end-first], x, first)
	}
	return left, width
}

func (r *resampler) resize(across, down *span) {
	left, width := r.makeFilters(across)
	b, columns, channels := &r.band, lineOf(across.offsets), r.source.encoding.Channels()
	r.row, r.other = resized(r.row, len(r.filters.Starts)), resized(r.other, len(r.filters.Starts))
	for i := range b.Sums {
		for c := range channels {
			b.Sums[i][c] = resized(b.Sums[i][c], width+r.filters.Taps) // a filter's zero weights reach past the row
			clear(b.Sums[i][c])
		}
	}

	// Where windows overlap, a source row is decoded once and added to both results.
	// The rows ahead of done are in the sums already.
	done := 0
	for y, start := range down.offsets {
		first, end := r.weighRows(0, down, y)
		from, nextFirst, nextEnd := max(first, done), end, end
		if y+1 < len(down.offsets) {
			nextFirst, nextEnd = r.weighRows(1, down, y+1)
		}
		carries := nextFirst >= from && nextFirst < end
		for top := from; top < end; top += MaxRows {
			b.Rows, b.Results, b.Weights = min(end-top, MaxRows), 1, [2][MaxRows]float32{}
			for i := range b.Rows {
				b.Weights[0][i] = r.weights[0][top+i-first]
				if carries && top+i >= nextFirst && top+i < nextEnd {
					b.Weights[1][i], b.Results = r.weights[1][top+i-nextFirst], 2
				}
			}
			if r.source.other != nil {
				r.source.accumulateOther(b, left, top, width)
			} else {
				r.source.locate(b, left, top)
				r.kernels.Accumulate(b, width)
			}
		}
		r.storeRow(start, columns)
		for c := range channels {
			clear(b.Sums[0][c])
		}
		done = 0
		if carries {
			done, b.Sums[0], b.Sums[1] = end, b.Sums[1], b.Sums[0]
		}
	}
}

func (r *resampler) weighRows(which int, down *span, y int) (first, end int) {
	first, end = down.window(y)
	r.weights[which] = resized(r.weights[which], end-first)
	down.weigh(r.weights[which], y, first)
	return first, end
}

// plane returns the sums of red, green or blue.
func (r *resampler) plane(c int) []float32 {
	if r.source.blueFirst {
		c = 2 - c
	}
	return r.band.Sums[0][c%r.source.encoding.Channels()]
}

func (r *resampler) storeRow(start int, columns line) {
	w, f := &r.writer, &r.filters
	for c, to := range w.channels[:w.Channels] {
		f.Gain, f.Offset = to.gain, to.offset
		if w.Channels == 1 && r.source.encoding != Gray {
			r.convolveGray()
		} else {
			r.kernels.Convolve(r.row, r.plane(c), f)
		}
		w.store(c, start, columns, r.row)
	}
}

func (r *resampler) convolveGray() {
	f, to := &r.filters, r.writer.channels[0]
	fill(r.row, to.offset)
	for c, share := range luma {
		f.Gain, f.Offset = to.gain*share, 0
		r.kernels.Convolve(r.other, r.plane(c), f)
		for x, v := range r.other {
			r.row[x] += v
		}
	}
}
