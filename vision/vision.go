// Package vision takes pictures into a network's input, and boxes out of its output.
//
//	back, err := vision.Resize(input, 0, frame, vision.Options{Fit: vision.Letterbox, Filter: vision.Bilinear})
//	... run the network, and collect its detections ...
//	for _, d := range vision.NMS(detections, 0.45) {
//		fmt.Println(d.Class, back.Box(d.Box))
//	}
//
// Generated code reads an [image.YCbCr], [image.RGBA], [image.NRGBA], [image.Gray] or [Frame] as it
// lies. Any other image is asked for each pixel. Everything runs on the caller's goroutine.
package vision

import (
	"fmt"
	"image"
	"image/color"
	"math"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/vision/internal/pixels"
	"github.com/layoutopt/layoutopt/vision/internal/scanline"
)

// Fit says how a picture meets a tensor of other proportions.
type Fit uint8

// The fits.
const (
	// Stretch scales each axis by itself.
	Stretch Fit = iota
	// Letterbox shows the whole picture in its own proportions, centred between two bars of fill.
	Letterbox
	// Crop fills the tensor with the centre of the picture, in its own proportions.
	Crop
)

// Filter says how pixels are sampled. A model does best with the one that it was trained on.
type Filter uint8

// The filters. They differ only where the picture shrinks.
const (
	// Antialiased averages all the pixels that an element covers, as Pillow's bilinear filter and torchvision do.
	Antialiased Filter = iota
	// Bilinear reads the four nearest pixels, as OpenCV's INTER_LINEAR does.
	Bilinear
)

// Options say how a picture becomes a tensor. The zero value stretches it to RGB from 0 to 1.
type Options struct {
	Fit    Fit
	Filter Filter
	// Region, unless it is zero, is the part of the picture to use. It may reach past the picture's edges.
	Region image.Rectangle
	// Fill is the colour of what the picture does not cover. If it is nil, that is the gray of
	// YOLO's training (114) with Letterbox, and black otherwise.
	Fill color.Color

	// A channel p, from 0 to 255, becomes (p*Scale - Mean) / Deviation, which a quantized tensor
	// gets quantized. With none of the three, a tensor of bytes gets the pixels themselves: as they
	// are in uint8, and less 128 in int8.
	//
	// Scale is 1/255 if it is 0, or 1 for integers with no scale of their own.
	Scale float32
	// Mean and Deviation have one entry, or one for each channel in the tensor's order. Empty, they are 0 and 1.
	Mean, Deviation []float32
	// BGR puts blue first in the tensor, as OpenCV does.
	BGR bool
}

// FromImage returns a new tensor of type t with img in each slot of its batch, as [Resize] writes it.
func FromImage(img image.Image, t graph.Type, o Options) (_ *graph.Tensor, _ Transform, err error) {
	defer panics.Catch(&err)
	if _, err := pixels.GeometryOf(t); err != nil {
		return nil, Transform{}, err
	}
	tensor := graph.NewTensor(t)
	back, err := o.resize(pixels.Target{Tensor: tensor, All: true}, img)
	if err != nil {
		return nil, back, err
	}
	return tensor, back, nil
}

// Resize writes img into one slot of dst's batch, and returns the map from the tensor's coordinates
// back to the picture's. In both, pixel i covers i to i+1, as the edges of a box count them.
//
// dst may have any element type and format. Its shape has an axis of 1 or 3 channels, for gray or
// colour, before or after the height and width, and perhaps a batch before them. Transparency is dropped.
// Goroutines may fill different slots at once. Once its scratch has grown, Resize allocates nothing.
func Resize(dst *graph.Tensor, slot int, img image.Image, o Options) (_ Transform, err error) {
	defer panics.Catch(&err)
	return o.resize(pixels.Target{Tensor: dst, Slot: slot}, img)
}

func (o *Options) resize(t pixels.Target, img image.Image) (Transform, error) {
	p, err := o.prepare(&t, img)
	if err != nil {
		return Transform{}, err
	}
	x, y, err := pixels.Resize(scanline.Best(), t, p, o.Filter == Antialiased, o.place)
	if err != nil {
		return Transform{}, err
	}
	return Affine(x.Step, 0, x.Start, 0, y.Step, y.Start), nil
}

// place scales the region to a whole number of pixels and centres it on a whole pixel, as the
// training code of such models does by resizing and then padding or cropping.
func (o *Options) place(region image.Rectangle, size image.Point) (x, y pixels.Axis) {
	if o.Region != (image.Rectangle{}) {
		region = o.Region
	}
	width, height := float64(region.Dx()), float64(region.Dy())
	across, down := float64(size.X)/width, float64(size.Y)/height
	switch o.Fit {
	case Letterbox:
		across, down = min(across, down), min(across, down)
	case Crop:
		across, down = max(across, down), max(across, down)
	}
	axis := func(low, high, n int, scale float64) pixels.Axis {
		extent := float64(high - low)
		scaled := max(math.RoundToEven(extent*scale), 1)
		margin := math.Trunc((float64(n) - scaled) / 2)
		return pixels.Axis{Start: float64(low) - margin*extent/scaled, Step: extent / scaled, Low: low, High: high}
	}
	return axis(region.Min.X, region.Max.X, size.X, across), axis(region.Min.Y, region.Max.Y, size.Y, down)
}

// Warp writes img into one slot of dst's batch as toTensor moves it, and returns the map back.
// It is OpenCV's warpAffine or warpPerspective with a constant border: pixel centres are whole
// numbers, and the filter is always [Bilinear]. Options.Fit has no say but in the default fill,
// and a Region only limits the pixels that are read. All else is as in [Resize].
func Warp(dst *graph.Tensor, slot int, img image.Image, toTensor Transform, o Options) (_ Transform, err error) {
	defer panics.Catch(&err)
	t := pixels.Target{Tensor: dst, Slot: slot}
	p, err := o.prepare(&t, img)
	if err != nil {
		return Transform{}, err
	}
	back, err := toTensor.Inverse()
	if err == nil {
		err = pixels.Warp(scanline.Best(), t, p, o.Region, back)
	}
	if err != nil {
		return Transform{}, err
	}
	return back, nil
}

// maxCoordinate bounds a region, so that its size fits an int on any platform.
const maxCoordinate = 1<<30 - 1

// prepare checks the options, and completes t with them.
func (o *Options) prepare(t *pixels.Target, img image.Image) (pixels.Picture, error) {
	p := pixels.Picture{Image: img}
	switch {
	case o.Fit > Crop:
		return p, fmt.Errorf("there is no fit %d", o.Fit)
	case o.Filter > Bilinear:
		return p, fmt.Errorf("there is no filter %d", o.Filter)
	case o.Region != image.Rectangle{} && o.Region.Empty():
		return p, graph.InputErrorf("", "the region %v is empty", o.Region)
	case !o.Region.In(image.Rect(-maxCoordinate, -maxCoordinate, maxCoordinate, maxCoordinate)):
		return p, graph.InputErrorf("", "the region %v is too large", o.Region)
	}
	t.Levels = pixels.Levels{Scale: o.Scale, Mean: o.Mean, Deviation: o.Deviation, BGR: o.BGR}
	if o.Fill != nil {
		t.Fill = pixels.LevelsOf(o.Fill)
	} else if o.Fit == Letterbox {
		t.Fill = [3]float32{114, 114, 114}
	}
	frame, raw := img.(*Frame)
	if !raw || frame == nil {
		return p, nil
	}
	interleaved, err := frame.interleaved()
	return pixels.Picture{Raw: interleaved}, err
}
