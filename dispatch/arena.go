package dispatch

import (
	"slices"

	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// allocate gives offsets to the storages of one arena, and returns its size. They take the
// smallest hole that fits as their lives begin.
func allocate(storages []*storage, buffer task.Buffer, alignment int) int {
	born := slices.DeleteFunc(slices.Clone(storages), func(s *storage) bool { return s.buffer != buffer || !s.inArena() || s.bytes <= 0 })
	dead := slices.Clone(born)
	slices.SortStableFunc(born, func(a, b *storage) int { return a.live.From - b.live.From })
	slices.SortStableFunc(dead, func(a, b *storage) int { return a.live.To - b.live.To })
	var h heap
	for i, s := range born {
		for ; len(dead) > 0 && dead[0].live.To <= s.live.From; dead = dead[1:] {
			h.holes = release(h.holes, task.Span{From: dead[0].offset, To: dead[0].offset + task.RoundUp(dead[0].bytes, alignment)})
		}
		h.placed = born[:i]
		s.offset = h.take(task.RoundUp(s.bytes, alignment))
	}
	return h.size
}

// heap is an arena while it is laid out.
type heap struct {
	size   int
	holes  []task.Span // in order, and never touching
	placed []*storage
	// widenings is bounded, since each takes time in proportion to what is placed.
	widenings int
}

const maxWidenings = 64

func (h *heap) take(bytes int) (offset int) {
	best := -1
	for i, hole := range h.holes {
		if hole.Len() >= bytes && (best < 0 || hole.Len() < h.holes[best].Len()) {
			best = i
		}
	}
	if best < 0 {
		best = h.grow(bytes)
	}
	offset = h.holes[best].From
	h.holes[best].From += bytes
	if h.holes[best].Len() == 0 {
		h.holes = slices.Delete(h.holes, best, best+1)
	}
	return offset
}

// grow returns a hole of so many bytes. It widens the largest, by moving up all that has ever lain
// above it, which keeps apart what was apart.
func (h *heap) grow(bytes int) int {
	h.holes = release(h.holes, task.Span{From: h.size, To: h.size})
	widest := len(h.holes) - 1
	for i, hole := range h.holes {
		if hole.Len() > h.holes[widest].Len() && h.widenings < maxWidenings {
			widest = i
		}
	}
	end, more := h.holes[widest].To, bytes-h.holes[widest].Len()
	if end < h.size {
		h.widenings++
		for _, s := range h.placed {
			if s.offset >= end {
				s.offset += more
			}
		}
	}
	h.holes[widest].To += more
	for i := widest + 1; i < len(h.holes); i++ {
		h.holes[i] = task.Span{From: h.holes[i].From + more, To: h.holes[i].To + more}
	}
	h.size += more
	return widest
}

// release adds a span to the holes, joining it to its neighbours.
func release(holes []task.Span, s task.Span) []task.Span {
	first, _ := slices.BinarySearchFunc(holes, s.From, func(hole task.Span, from int) int { return hole.To - from })
	end := first
	for ; end < len(holes) && holes[end].From <= s.To; end++ {
		s = task.Span{From: min(s.From, holes[end].From), To: max(s.To, holes[end].To)}
	}
	return slices.Replace(holes, first, end, s)
}
