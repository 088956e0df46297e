package main

import (
	"errors"
	"fmt"
	"image"
	"image/png"
	"io"
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
)

// planes is how a row-major tensor holds one picture.
type planes struct {
	height, width, channels int
	// pixelStep and channelStep count elements.
	pixelStep, channelStep int
}

// planesOf finds 1, 3 or 4 channels before or after the height and width, or none. Only a batch of 1 may come first.
func planesOf(shape formats.Shape) (planes, error) {
	s := slices.Concat(formats.Shape{1}, shape)
	for len(s) > 3 && s[0] == 1 {
		s = s[1:]
	}
	for _, counts := range [][]int{{1, 3}, {4}} { // as for an input, so that 4x6x3 is RGB
		switch {
		case len(s) != 3 || s.Size() == 0:
		case slices.Contains(counts, s[0]):
			return planes{s[1], s[2], s[0], 1, s[1] * s[2]}, nil
		case slices.Contains(counts, s[2]):
			return planes{s[0], s[1], s[2], s[2], 1}, nil
		}
	}
	return planes{}, fmt.Errorf("an output of %v is not one picture of 1, 3 or 4 channels: write it as .npy", shape)
}

// writePNG shows 0 to 1, or for integers 0 to 255, as black to white. Values that go beyond that are
// stretched from their least to their greatest, since clipping would hide them.
func writePNG(w io.Writer, t *graph.Tensor, blueFirst bool, notify func(string)) error {
	p, err := planesOf(t.Shape)
	if err != nil {
		return err
	}
	values := numbers(t)
	least, greatest := slices.Min(values), slices.Max(values)
	if math.IsNaN(least) || math.IsInf(greatest-least, 0) || math.IsInf(least, 0) {
		return errors.New("the output has NaN or infinity, which a picture cannot show: write it as .npy")
	}
	black, white := 0.0, 255.0
	if t.DType.IsFloat() || t.IsQuantized() || t.DType == formats.Bool {
		white = 1
	}
	const rounding = 1e-3 // a quarter of a level
	if least < -rounding || greatest > white+rounding {
		black, white = least, greatest
		if least == greatest {
			black, white = min(least, 0), max(greatest, 0)
		}
		notify(fmt.Sprintf("black is %.6g and white is %.6g", black, white))
	}
	bounds := image.Rect(0, 0, p.width, p.height)
	stored := map[bool]int{true: 1, false: 4}[p.channels == 1]
	levels := slices.Repeat([]byte{255}, p.width*p.height*stored)
	for c := range p.channels {
		from := c
		if blueFirst && p.channels > 1 && c < 3 {
			from = 2 - c
		}
		for pixel := range p.width * p.height {
			levels[pixel*stored+c] = byte(math.Round(255 * (values[pixel*p.pixelStep+from*p.channelStep] - black) / (white - black)))
		}
	}
	if p.channels == 1 {
		return png.Encode(w, &image.Gray{Pix: levels, Stride: p.width, Rect: bounds})
	}
	return png.Encode(w, &image.NRGBA{Pix: levels, Stride: 4 * p.width, Rect: bounds})
}
