package opr

import (
	"math/bits"
	"slices"
)

type box struct{ top, left, bottom, right, area float32 }

// extents returns the low and the high edge along each axis.
func (b box) extents() [2][2]float64 {
	return [2][2]float64{{float64(b.top), float64(b.bottom)}, {float64(b.left), float64(b.right)}}
}

// overlaps reports whether the boxes' intersection over union is above most.
func (b box) overlaps(o box, most float32) bool {
	height, width := min(b.bottom, o.bottom)-max(b.top, o.top), min(b.right, o.right)-max(b.left, o.left)
	shared := float32(height * width)
	return shared/(b.area+o.area-shared) > most && height > 0 && width > 0 // the first seldom holds, so its branch is predicted
}

const strips = 64

// A boxIndex finds the few of its boxes that may overlap another, 64 boxes at a time. Each axis is
// divided into strips, and each strip has a bit for every box that starts by it, and that ends from it on.
type boxIndex struct {
	bounds [2][strips - 1]float64
	boxes  []box
	words  []stripWords
}

type stripWords struct{ startsBy, endsFrom [2][strips]uint64 }

// divide puts the strips' bounds at quantiles of some boxes' edges, since boxes come in clusters.
func (x *boxIndex) divide(count int, boxAt func(i int) box) {
	const samples = 2 * strips
	for axis := range x.bounds {
		var edges [2 * samples]float64
		for i := range samples {
			copy(edges[2*i:], new(boxAt(i * (count - 1) / samples).extents())[axis][:])
		}
		slices.Sort(edges[:])
		for i := range x.bounds[axis] {
			x.bounds[axis][i] = edges[(i+1)*len(edges)/strips]
		}
	}
}

// strip returns how many bounds lie below a coordinate. Its search has no branch to mispredict.
func (x *boxIndex) strip(axis int, at float64) (strip int) {
	for step := strips / 2; step > 0; step /= 2 {
		below := 0
		if !(x.bounds[axis][strip+step-1] >= at) {
			below = 1
		}
		strip += step * below
	}
	return strip
}

func (x *boxIndex) clear() { x.boxes, x.words = x.boxes[:0], x.words[:0] }

func (x *boxIndex) add(b box) {
	if len(x.boxes)%64 == 0 {
		x.words = append(x.words, stripWords{})
	}
	w, bit := &x.words[len(x.words)-1], uint64(1)<<(len(x.boxes)%64)
	x.boxes = append(x.boxes, b)
	for axis, edges := range b.extents() {
		for strip := x.strip(axis, edges[0]); strip < strips; strip++ {
			w.startsBy[axis][strip] |= bit
		}
		for strip := range x.strip(axis, edges[1]) + 1 {
			w.endsFrom[axis][strip] |= bit
		}
	}
}

// overlaps reports whether b's intersection over union with any of the boxes is above most.
func (x *boxIndex) overlaps(b box, most float32) bool {
	// Such a box covers over that share of b along each axis.
	const rounding = 0.999
	var start, end [2]int
	for axis, edges := range b.extents() {
		covered := rounding * float64(most) * (edges[1] - edges[0])
		start[axis], end[axis] = x.strip(axis, edges[1]-covered), x.strip(axis, edges[0]+covered)
	}
	for i := range x.words {
		w := &x.words[i]
		near := w.startsBy[0][start[0]] & w.startsBy[1][start[1]] & w.endsFrom[0][end[0]] & w.endsFrom[1][end[1]]
		for ; near != 0; near &= near - 1 {
			if b.overlaps(x.boxes[64*i+bits.TrailingZeros64(near)], most) {
				return true
			}
		}
	}
	return false
}
