package opr

import (
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/lists"
)

// Slide is how a window moves along one axis.
type Slide struct {
	Kernel, Stride, Dilation int
	// Pad is what comes before the input, and what comes after.
	Pad [2]int
}

// Cube is Square for a volume.
func Cube(kernel, stride, pad int) Window {
	w := Square(kernel, stride, pad)
	w.Depth = w.slideAlong(0)
	return w
}

// WindowOf returns the window that has two slides, or three for a volume. It panics on any other number.
func WindowOf(slides ...Slide) (w Window) {
	if len(slides) == 3 {
		w.Depth, slides = slides[0], slides[1:]
	}
	for i, s := range slides[:2:2] {
		w.Kernel[i], w.Stride[i], w.Dilation[i], w.Pad[i], w.Pad[i+2] = s.Kernel, s.Stride, s.Dilation, s.Pad[0], s.Pad[1]
	}
	return w
}

// IsVolume reports whether w slides along the depth too.
func (w Window) IsVolume() bool { return w.Depth != Slide{} }

// Slides returns one for each axis after the channels.
func (w Window) Slides() []Slide {
	slides := []Slide{w.Depth, w.slideAlong(0), w.slideAlong(1)}
	if w.IsVolume() {
		return slides
	}
	return slides[1:]
}

// Taps returns the kernel's extent along each axis after the channels.
func (w Window) Taps() formats.Shape {
	return lists.Map(w.Slides(), func(s Slide) int { return s.Kernel })
}

// IsPadded reports whether any side has padding.
func (w Window) IsPadded() bool { return w.Pad != [4]int{} || w.Depth.Pad != [2]int{} }

func (w Window) slideAlong(i int) Slide {
	return Slide{w.Kernel[i], w.Stride[i], w.Dilation[i], [2]int{w.Pad[i], w.Pad[i+2]}}
}

var point = Slide{Kernel: 1, Stride: 1, Dilation: 1}

// split returns a volume's window as two that slide over images: one over each slice, and one that has the depth as its H.
func (w Window) split() (slice, depth Window) {
	slice, depth = w, WindowOf(w.Depth, point)
	slice.Depth = Slide{}
	return slice, depth
}

// splitShape returns the images that those two slide over.
func splitShape(s formats.Shape) (slice, depth formats.Shape) {
	return slices.Concat(s[:2], s[3:]), formats.Shape{s[0], s[1], s[2], 1}
}

// overVolume returns the shape that a window makes of a volume, given those that it makes of images.
func (w Window) overVolume(in formats.Shape, over func(w Window, in formats.Shape, isDepth bool) (formats.Shape, error)) (formats.Shape, error) {
	slice, depth := w.split()
	image, column := splitShape(in)
	image, err := over(slice, image, false)
	if err != nil {
		return nil, err
	}
	if column, err = over(depth, column, true); err != nil {
		return nil, fmt.Errorf("along the depth: %w", err)
	}
	return slices.Insert(image, 2, column[formats.H]), nil
}

// fits checks that the window has a depth just if the input has.
func (w Window) fits(in formats.Shape) error {
	switch {
	case w.IsVolume() == (len(in) == 5):
		return nil
	case w.IsVolume():
		return fmt.Errorf("the window has a depth, but the input is %v: want the five axes N, C, D, H and W", in)
	}
	return fmt.Errorf("the input is %v, but the window has no depth: want the four axes N, C, H and W", in)
}

// asVolume returns the window and the shape of an image as those of a volume of one slice.
func (w Window) asVolume(in formats.Shape) (Window, formats.Shape) {
	if len(in) == 5 {
		return w, in
	}
	w.Depth = point
	return w, slices.Concat(in[:2], []int{1}, in[2:])
}
