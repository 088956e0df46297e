package onnx

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/model/internal/bail"
	"github.com/layoutopt/layoutopt/opr"
)

// planar gives 1-D data, or its weights, a height of 1.
func (b *builder) planar(x *value) *value {
	wantRank(x, 3, 4)
	if len(x.Shape) == 4 {
		return x
	}
	return b.reshape(x, x.Shape[0], x.Shape[1], 1, x.Shape[2])
}

// unplanar takes that height away again, if the data had that rank.
func (b *builder) unplanar(y *value, rank int) *value {
	if rank == 4 {
		return y
	}
	return b.reshape(y, without(y.Shape, []int{formats.H})...)
}

// pair returns an attribute with an entry for each spatial axis of data of that rank, as (H, W).
func (c *call) pair(name string, rank, otherwise int) [2]int {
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

func spatial(name string, list []int, rank, otherwise int) [2]int {
	pair := [2]int{otherwise, otherwise}
	if len(list) > 0 {
		wantLength(name, list, rank-2)
		copy(pair[2-len(list):], list)
	}
	return pair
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
func (c *call) window(kernel [2]int, rank int) opr.Window {
	w := opr.Window{Kernel: kernel, Stride: c.pair("strides", rank, 1), Dilation: c.pair("dilations", rank, 1)}
	if min(w.Stride[0], w.Stride[1]) < 1 {
		bail.Errorf("strides %v are not positive", w.Stride)
	}
	pads := c.intsAttr("pads")
	if len(pads) > 0 && c.stringAttr("auto_pad", "") != "VALID" {
		wantLength("pads", pads, 2*(rank-2))
		before, after := spatial("pads", pads[:rank-2], rank, 0), spatial("pads", pads[rank-2:], rank, 0)
		w.Pad = [4]int(slices.Concat(before[:], after[:]))
	}
	return w
}

// slidingWindow is window with auto_pad applied over a planar input.
func (c *call) slidingWindow(kernel [2]int, rank int, in formats.Shape) opr.Window {
	w := c.window(kernel, rank)
	if c.autoPad() != explicitPads {
		w = w.Same(in)
	}
	if c.autoPad() == sameLower {
		w.Pad = [4]int{w.Pad[2], w.Pad[3], w.Pad[0], w.Pad[1]}
	}
	return w
}
