package opr

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/extent"
)

// Window slides over H and W. Pairs are (H, W), and Pad is (top, left, bottom, right).
type Window struct {
	Kernel, Stride, Dilation [2]int
	Pad                      [4]int
	// Depth is the slide along D over a volume, whose axes are N, C, D, H and W. It is zero over an image.
	Depth Slide
}

// Square returns an undilated window that is alike along both axes and on all sides.
func Square(kernel, stride, pad int) Window {
	return Window{[2]int{kernel, kernel}, [2]int{stride, stride}, [2]int{1, 1}, [4]int{pad, pad, pad, pad}, Slide{}}
}

// Same returns w padded so that it gives ceil(extent/stride) positions over an input of
// that shape. An odd pad's extra goes after. Strides must be positive.
func (w Window) Same(in formats.Shape) Window {
	if len(in) == 5 {
		slice, depth := w.split()
		image, column := splitShape(in)
		w = slice.Same(image)
		w.Depth = depth.Same(column).slideAlong(0)
		return w
	}
	for i, e := range in[formats.H:] {
		reach := int(w.span(i))
		total := extent.Sub(extent.Add(extent.Mul(extent.CeilDiv(e, w.Stride[i]), w.Stride[i]), reach-w.Stride[i]), e)
		if reach < w.Stride[i] {
			total = extent.Max(total, 0)
		}
		w.Pad[i] = extent.FloorDiv(total, 2)
		w.Pad[i+2] = extent.Sub(total, w.Pad[i])
	}
	return w
}

// span returns how far the window reaches along H (0) or W (1).
func (w Window) span(i int) int64 { return int64(w.Kernel[i]-1)*int64(w.Dilation[i]) + 1 }

// tap returns the input coordinate under one tap of the window at a position.
func (w Window) tap(i, position, k int) int { return position*w.Stride[i] - w.Pad[i] + k*w.Dilation[i] }

func (w Window) validate(leastPad int) error {
	return cmp.Or(
		wantAtLeast("kernel", 1, w.Kernel[:]...),
		wantAtLeast("stride", 1, w.Stride[:]...),
		wantAtLeast("dilation", 1, w.Dilation[:]...),
		wantAtLeast("pad", leastPad, w.Pad[:]...),
	)
}

// slide returns the shape of the window's positions over in. With ceil, a last position
// that overhangs the padding counts, provided that it starts before the input ends.
func (w Window) slide(in formats.Shape, channels int, ceil bool) (formats.Shape, error) {
	if err := w.fits(in); err != nil {
		return nil, err
	}
	if w.IsVolume() {
		return w.overVolume(in, func(w Window, in formats.Shape, _ bool) (formats.Shape, error) { return w.slide(in, channels, ceil) })
	}
	if err := w.validate(0); err != nil {
		return nil, err
	}
	out := withChannels(in, channels)
	for i, e := range in[formats.H:] {
		if extent.IsOpen(e) {
			out[formats.H+i] = w.openPositions(i, e, ceil)
			continue
		}
		stride, end := int64(w.Stride[i]), int64(e)+int64(w.Pad[i])
		room := end + int64(w.Pad[i+2]) - w.span(i)
		if ceil {
			room += stride - 1
		}
		if room < 0 || e == 0 {
			return nil, fmt.Errorf("a %dx%d window does not fit the padded %dx%d input", w.span(0), w.span(1), in[formats.H], in[formats.W])
		}
		last := room / stride
		if ceil && last > 0 && last*stride >= end {
			last--
		}
		if last >= math.MaxInt32 {
			return nil, errTooLarge
		}
		out[formats.H+i] = int(last) + 1
	}
	return out, nil
}

// openPositions is slide along an axis whose extent is open. So is the kernel, if it is the whole axis.
func (w Window) openPositions(i, e int, ceil bool) int {
	stride, end := w.Stride[i], extent.Add(e, w.Pad[i])
	room := extent.Sub(extent.Add(end, w.Pad[i+2]), extent.Add(extent.Mul(extent.Sub(w.Kernel[i], 1), w.Dilation[i]), 1))
	overhang := extent.Sub(room, end)
	switch {
	case !ceil:
		return extent.Add(extent.FloorDiv(room, stride), 1)
	case overhang <= -stride:
		return extent.Add(extent.CeilDiv(room, stride), 1)
	case overhang <= 0: // every position that starts before the end
		return extent.CeilDiv(end, stride)
	}
	return extent.CeilDiv(room, stride)
}

var errTooLarge = errors.New("the output is too large")
