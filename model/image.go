package model

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/model/internal/picture"
)

// ImageOptions turn a pixel's channel p, from 0 to 255, into (p*Scale - Mean) / Deviation.
//
// A quantized tensor gets that number quantized. But with no Scale, Mean or Deviation,
// a tensor of bytes gets the pixels themselves: as they are in uint8, and less 128 in int8.
type ImageOptions struct {
	// Scale is 1/255 if it is 0, or 1 for integers with no scale of their own.
	Scale float32
	// Mean and Deviation have one entry, or one for each channel in the tensor's order. Empty, they are 0 and 1.
	Mean, Deviation []float32
	// BGR puts blue first, as OpenCV does.
	BGR bool
}

// ReadImage reads a PNG or JPEG file. A photo is turned upright as its camera asked.
func ReadImage(path string) (image.Image, error) { return readFile(path, picture.Decode) }

// FromImage returns img as a tensor of type t, stretched to its size with a bilinear filter.
//
// The shape says how: one axis of 1 or 3 channels, first or last, for gray or colour, with the
// height and width, and perhaps a batch before them, which gets the image in each place.
// Transparency is dropped.
func FromImage(img image.Image, t graph.Type, o ImageOptions) (*graph.Tensor, error) {
	if err := t.Validate(); err != nil {
		return nil, err
	}
	if img == nil || img.Bounds().Empty() {
		return nil, errors.New("the image is empty")
	}
	channelAxis, rowAxis, ok := imageAxes(t.Shape)
	if !ok || t.DType == formats.Bool {
		return nil, fmt.Errorf("an image cannot fill %v %v: want numbers, with 1 or 3 channels before or after the height and width", t.DType, t.Shape)
	}
	channels, height, width := 1, t.Shape[rowAxis], t.Shape[rowAxis+1]
	if channelAxis >= 0 {
		channels = t.Shape[channelAxis]
	}
	maps, err := o.channelMaps(t.Encoding, channels)
	if err != nil {
		return nil, err
	}
	planes := picture.Resample(img, width, height, channels == 1)
	if o.BGR {
		slices.Reverse(planes)
	}

	out := graph.NewTensor(t)
	layout, batch := out.Layout(), t.Shape.Size()/(channels*height*width)
	columns := make([]int, width)
	for x := range columns {
		columns[x] = layout.Along(rowAxis+1, x)
	}
	for i := range batch * channels {
		c, start := i%channels, layout.Along(0, i/channels)
		if channelAxis >= 0 {
			start += layout.Along(channelAxis, c)
		}
		for y := range height {
			row := start + layout.Along(rowAxis, y)
			for x, p := range planes[c][y*width:][:width] {
				v := float64(p)*maps[c].gain + maps[c].offset
				if !t.DType.IsFloat() {
					v = math.RoundToEven(v)
				}
				raw.Set(t.DType, out.Data, row+columns[x], v)
			}
		}
	}
	return out, nil
}

// imageAxes finds the axis of channels, or -1 for none, and that of rows, which columns follow.
func imageAxes(shape formats.Shape) (channels, rows int, ok bool) {
	isChannels := func(axis int) bool { return shape[axis] == 1 || shape[axis] == 3 }
	switch rank := len(shape); {
	case rank < 2 || rank > 4 || shape.Size() == 0:
		return 0, 0, false
	case rank == 2:
		return -1, 0, true
	case isChannels(rank - 3):
		return rank - 3, rank - 2, true
	default:
		return rank - 1, rank - 3, isChannels(rank - 1)
	}
}

// channelMap takes a pixel's channel to an element as it is stored.
type channelMap struct{ gain, offset float64 }

func (o ImageOptions) channelMaps(e graph.Encoding, channels int) ([]channelMap, error) {
	if e.DType.IsByte() && o.Scale == 0 && len(o.Mean) == 0 && len(o.Deviation) == 0 {
		low, _ := e.DType.Range()
		return slices.Repeat([]channelMap{{1, low}}, channels), nil
	}
	means, err := perChannel("mean", o.Mean, 0, channels)
	if err != nil {
		return nil, err
	}
	deviations, err := perChannel("deviation", o.Deviation, 1, channels)
	if err != nil {
		return nil, err
	}
	scale := cmp.Or(float64(o.Scale), 1)
	if o.Scale == 0 && (e.DType.IsFloat() || e.IsQuantized()) {
		scale = 1.0 / 255
	}
	maps := make([]channelMap, channels)
	for c := range maps {
		step := float64(deviations[c]) * float64(cmp.Or(e.Scale, 1))
		maps[c] = channelMap{scale / step, float64(e.ZeroPoint) - float64(means[c])/step}
		if sum := maps[c].gain + maps[c].offset; math.IsNaN(sum) || math.IsInf(sum, 0) {
			return nil, fmt.Errorf("scale %v, mean %v and deviation %v give no finite numbers", scale, means[c], deviations[c])
		}
	}
	return maps, nil
}

func perChannel(what string, given []float32, otherwise float32, channels int) ([]float32, error) {
	switch len(given) {
	case 0:
		return slices.Repeat([]float32{otherwise}, channels), nil
	case 1:
		return slices.Repeat(given, channels), nil
	case channels:
		return given, nil
	}
	return nil, fmt.Errorf("the %s has %d entries for %d channels", what, len(given), channels)
}
