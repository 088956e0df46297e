package pixels

import (
	"cmp"
	"fmt"
	"image"
	"math"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/raw"
)

// Levels turn a pixel's channel into an element, as vision.Options describes.
type Levels struct {
	Scale           float32
	Mean, Deviation []float32
	BGR             bool
}

// Target is where a picture goes: into one slot of a tensor's batch, or into all.
type Target struct {
	Tensor *graph.Tensor
	Slot   int
	All    bool
	Levels
	// Fill is the red, green and blue of what the picture does not cover.
	Fill [3]float32
}

// Geometry is how a tensor holds images. Columns follow rows, and channelAxis is -1 if there is none.
type Geometry struct {
	Size                 image.Point
	Batch, Channels      int
	channelAxis, rowAxis int
}

// GeometryOf finds an axis of 1 or 3 channels, before or after the height and width.
func GeometryOf(t graph.Type) (Geometry, error) {
	if err := t.Validate(); err != nil {
		return Geometry{}, err
	}
	g, rank := Geometry{Channels: 1, channelAxis: -1}, len(t.Shape)
	isChannels := func(axis int) bool { return t.Shape[axis] == 1 || t.Shape[axis] == 3 }
	switch {
	case rank < 2 || rank > 4 || t.Shape.Size() == 0 || t.DType == formats.Bool, rank > 2 && !isChannels(rank-3) && !isChannels(rank-1):
		return g, fmt.Errorf("an image cannot fill %v %v: want numbers, with 1 or 3 channels before or after the height and width", t.DType, t.Shape)
	case rank == 2:
	case isChannels(rank - 3):
		g.channelAxis, g.rowAxis, g.Channels = rank-3, rank-2, t.Shape[rank-3]
	default:
		g.channelAxis, g.rowAxis, g.Channels = rank-1, rank-3, t.Shape[rank-1]
	}
	g.Size = image.Pt(t.Shape[g.rowAxis+1], t.Shape[g.rowAxis])
	g.Batch = t.Shape.Size() / (g.Channels * g.Size.X * g.Size.Y)
	return g, nil
}

// luma holds the shares of red, green and blue in gray.
var luma = [3]float32{0.299, 0.587, 0.114}

// writer stores rows of elements. Its offsets count elements, and an element's is the sum of four.
type writer struct {
	Geometry
	dtype formats.DType
	data  []byte
	// slots, rows and columns hold offsets.
	slots, rows, columns []int
	// channels is in the order red, green, blue, or has gray alone.
	channels [3]channel
}

// channel says where a colour goes, and takes its level to an element as it is stored.
type channel struct {
	at           int
	gain, offset float32
}

func (w *writer) open(t Target) (err error) {
	if err := t.Tensor.Validate(); err != nil {
		return err
	}
	if w.Geometry, err = GeometryOf(t.Tensor.Type); err != nil {
		return err
	}
	if t.Slot < 0 || t.Slot >= w.Batch {
		return fmt.Errorf("there is no slot %d in a batch of %d", t.Slot, w.Batch)
	}
	w.dtype, w.data = t.Tensor.DType, t.Tensor.Data
	layout := t.Tensor.Layout()
	offsets := func(s []int, axis, from, to int) []int {
		s = s[:0]
		for i := from; i < to; i++ {
			s = append(s, layout.Along(axis, i))
		}
		return s
	}
	w.rows, w.columns = offsets(w.rows, w.rowAxis, 0, w.Size.Y), offsets(w.columns, w.rowAxis+1, 0, w.Size.X)
	if t.All {
		w.slots = offsets(w.slots, 0, 0, w.Batch)
	} else {
		w.slots = offsets(w.slots, 0, t.Slot, t.Slot+1)
	}
	for c := range w.Channels {
		to := &w.channels[c]
		if t.BGR {
			to = &w.channels[w.Channels-1-c]
		}
		if *to, err = t.channel(t.Tensor.Encoding, c, w.Channels); err != nil {
			return err
		}
		if w.channelAxis >= 0 {
			to.at = layout.Along(w.channelAxis, c)
		}
	}
	return nil
}

func (l Levels) channel(e graph.Encoding, c, channels int) (channel, error) {
	if e.DType.IsByte() && l.Scale == 0 && len(l.Mean) == 0 && len(l.Deviation) == 0 {
		low, _ := e.DType.Range()
		return channel{gain: 1, offset: float32(low)}, nil
	}
	mean, err := entry("mean", l.Mean, 0, c, channels)
	if err != nil {
		return channel{}, err
	}
	deviation, err := entry("deviation", l.Deviation, 1, c, channels)
	if err != nil {
		return channel{}, err
	}
	scale := cmp.Or(float64(l.Scale), 1)
	if l.Scale == 0 && (e.DType.IsFloat() || e.IsQuantized()) {
		scale = 1.0 / 255
	}
	step := float64(deviation) * float64(cmp.Or(e.Scale, 1))
	gain, offset := scale/step, float64(e.ZeroPoint)-float64(mean)/step
	if !(math.Abs(gain)+math.Abs(offset) <= math.MaxFloat32) {
		return channel{}, fmt.Errorf("scale %v, mean %v and deviation %v give no finite numbers", scale, mean, deviation)
	}
	return channel{gain: float32(gain), offset: float32(offset)}, nil
}

func entry(what string, given []float32, otherwise float32, c, channels int) (float32, error) {
	switch len(given) {
	case 0:
		return otherwise, nil
	case 1:
		return given[0], nil
	case channels:
		return given[c], nil
	}
	return 0, fmt.Errorf("the %s has %d entries for %d channels", what, len(given), channels)
}

// element returns what channel c holds for a colour.
func (w *writer) element(c int, colour [3]float32) float32 {
	level := colour[c]
	if w.Channels == 1 {
		level = luma[0]*colour[0] + luma[1]*colour[1] + luma[2]*colour[2]
	}
	return level*w.channels[c].gain + w.channels[c].offset
}

// line is the offsets of some pixels of a row or a column.
type line struct {
	offsets  []int
	adjacent bool
}

func lineOf(offsets []int) line {
	for i, offset := range offsets {
		if offset != offsets[0]+i {
			return line{offsets, false}
		}
	}
	return line{offsets, len(offsets) > 0}
}

// store writes channel c of a line that starts at an offset.
func (w *writer) store(c, start int, l line, values []float32) {
	values = values[:len(l.offsets)]
	for _, slot := range w.slots {
		data := w.data[(slot+w.channels[c].at+start)*w.dtype.Size():]
		switch {
		case w.dtype == formats.Float32 && l.adjacent:
			copy(raw.Slice[float32](data)[l.offsets[0]:], values)
		case w.dtype == formats.Float32:
			elements := raw.Slice[float32](data)
			for i, at := range l.offsets {
				elements[at] = values[i]
			}
		case w.dtype.IsByte():
			// Adding 1.5*2^23 rounds half to even, and leaves the integer in the low bits.
			const magic = 3 << 22
			least, most := w.dtype.Range()
			low, high := float32(least), float32(most)
			for i, at := range l.offsets {
				data[at] = byte(math.Float32bits(clamp(values[i], low, high) + magic))
			}
		case w.dtype.IsFloat():
			for i, at := range l.offsets {
				raw.Set(w.dtype, data, at, float64(values[i]))
			}
		default:
			for i, at := range l.offsets {
				raw.Set(w.dtype, data, at, math.RoundToEven(float64(values[i])))
			}
		}
	}
}
