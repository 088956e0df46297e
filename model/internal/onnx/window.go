package onnx

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/opr"
)

// planar gives 1-D data, or its weights, a height of 1. Images and volumes stay as they are.
func (b *builder) planar(x *value) *value {
	wantRank(x, 3, 5)
	if len(x.Shape) == 5 {
		wantFixed(x.Shape[2]) // which decides the taps that are packed, and so the kernel
	}
	if len(x.Shape) >= 4 {
		return x
	}
	return b.reshape(x, x.Shape[0], x.Shape[1], 1, x.Shape[2])
}

// unplanar takes that height away again, if the data had that rank.
func (b *builder) unplanar(y *value, rank int) *value {
	if rank >= 4 {
		return y
	}
	return b.reshape(y, without(y.Shape, []int{formats.H})...)
}

// spatial returns an attribute with an entry for each spatial axis of data of that rank, once that is planar.
func (c *call) spatial(name string, rank, otherwise int) []int {
	return spatial(name, c.intsAttr(name), rank, otherwise)
}

// perAxis returns an attribute that has so many entries, which are otherwise all the same.
func (c *call) perAxis(name string, count, otherwise int) []int {
	list := c.intsAttr(name)
	if len(list) == 0 {
		return slices.Repeat([]int{otherwise}, count)
	}
	wantLength(name, list, count)
	return list
}

func spatial(name string, list []int, rank, otherwise int) []int {
	all := slices.Repeat([]int{otherwise}, max(rank-2, 2))
	if len(list) > 0 {
		wantLength(name, list, rank-2)
		copy(all[len(all)-len(list):], list)
	}
	return all
}

type autoPad int

const (
	explicitPads autoPad = iota
	sameUpper
	sameLower
)

func (c *call) autoPad() autoPad {
	return choice(c.node, "auto_pad", "NOTSET", map[string]autoPad{
		"NOTSET": explicitPads, "VALID": explicitPads, "SAME_UPPER": sameUpper, "SAME_LOWER": sameLower,
	})
}

// window reads the window of data of that rank, with the pads that are spelled out.
func (c *call) window(kernel []int, rank int) opr.Window {
	strides, dilations := c.spatial("strides", rank, 1), c.spatial("dilations", rank, 1)
	if slices.Min(strides) < 1 {
		bail.Errorf("strides %v are not positive", strides)
	}
	pads := make([]int, 2*(rank-2))
	if c.stringAttr("auto_pad", "") != "VALID" {
		pads = c.perAxis("pads", len(pads), 0)
	}
	before, after := spatial("pads", pads[:rank-2], rank, 0), spatial("pads", pads[rank-2:], rank, 0)
	slides := make([]opr.Slide, len(kernel))
	for i := range slides {
		slides[i] = opr.Slide{Kernel: kernel[i], Stride: strides[i], Dilation: dilations[i], Pad: [2]int{before[i], after[i]}}
	}
	return opr.WindowOf(slides...)
}

// slidingWindow is window with auto_pad applied over a planar input.
func (c *call) slidingWindow(kernel []int, rank int, in formats.Shape) opr.Window {
	w := c.window(kernel, rank)
	if c.autoPad() != explicitPads {
		w = w.Same(in)
	}
	if c.autoPad() == sameLower {
		w.Pad = [4]int{w.Pad[2], w.Pad[3], w.Pad[0], w.Pad[1]}
		slices.Reverse(w.Depth.Pad[:])
	}
	return w
}
