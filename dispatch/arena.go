package dispatch

import (
	"slices"

	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// allocate gives offsets to the storages of one arena, and returns its size. They take the
// smallest gap that fits as their lives begin.
func allocate(storages []*storage, buffer task.Buffer, alignment, groups int) int {
	born, dead := make([][]*storage, groups+2), make([][]*storage, groups+2)
	for _, s := range storages {
		if s.buffer == buffer && s.inArena() && s.bytes > 0 {
			born[s.live.From], dead[s.live.To] = append(born[s.live.From], s), append(dead[s.live.To], s)
		}
	}
	var h heap
	for at := range born {
		for _, s := range dead[at] {
			h.gaps = release(h.gaps, task.Span{From: s.offset, To: s.offset + task.RoundUp(s.bytes, alignment)})
		}
		for _, s := range born[at] {
			s.offset = h.take(task.RoundUp(s.bytes, alignment))
			h.placed = append(h.placed, s)
		}
	}
	return h.size
}

// heap is an arena while it is laid out.
type heap struct {
	size   int
	gaps   []task.Span // in order, and never touching
	placed []*storage
	// widenings is bounded, since each takes time in proportion to what is placed.
	widenings int
}

const maxWidenings = 64

func (h *heap) take(bytes int) (offset int) {
	best := -1
	for i, gap := range h.gaps {
		if gap.Len() >= bytes && (best < 0 || gap.Len() < h.gaps[best].Len()) {
			best = i
		}
	}
	if best < 0 {
		best = h.grow(bytes)
	}
	offset = h.gaps[best].From
	if h.gaps[best].From += bytes; h.gaps[best].Len() == 0 {
		h.gaps = slices.Delete(h.gaps, best, best+1)
	}
	return offset
}

// grow returns a gap of so many bytes. It widens the largest, by moving up all that has ever lain
// above it, which keeps apart what was apart.
func (h *heap) grow(bytes int) int {
	h.gaps = release(h.gaps, task.Span{From: h.size, To: h.size})
	widest := len(h.gaps) - 1
	for i, gap := range h.gaps {
		if gap.Len() > h.gaps[widest].Len() && h.widenings < maxWidenings {
			widest = i
		}
	}
	end, more := h.gaps[widest].To, bytes-h.gaps[widest].Len()
	if end < h.size {
		h.widenings++
		for _, s := range h.placed {
			if s.offset >= end {
				s.offset += more
			}
		}
	}
	h.gaps[widest].To += more
	for i := widest + 1; i < len(h.gaps); i++ {
		h.gaps[i] = task.Span{From: h.gaps[i].From + more, To: h.gaps[i].To + more}
	}
	h.size += more
	return widest
}

// release adds a span to the gaps, joining it to its neighbours.
func release(gaps []task.Span, s task.Span) []task.Span {
	first, _ := slices.BinarySearchFunc(gaps, s.From, func(gap task.Span, from int) int { return gap.To - from })
	end := first
	for ; end < len(gaps) && gaps[end].From <= s.To; end++ {
		s = task.Span{From: min(s.From, gaps[end].From), To: max(s.To, gaps[end].To)}
	}
	return slices.Replace(gaps, first, end, s)
}
