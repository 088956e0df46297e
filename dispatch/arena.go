package dispatch

import (
	"slices"

	"github.com/layoutopt/layoutopt/internal/kernels"
)

// allocate gives offsets to the storages of one arena, and returns its size. They take the
// smallest gap that fits as their lives begin.
func allocate(storages []*storage, buffer kernels.Buffer, alignment, groups int) (size int) {
	born, dead := make([][]*storage, groups+2), make([][]*storage, groups+2)
	for _, s := range storages {
		if s.buffer == buffer && s.inArena() && s.bytes > 0 {
			born[s.live.From], dead[s.live.To] = append(born[s.live.From], s), append(dead[s.live.To], s)
		}
	}
	var gaps []kernels.Span // in order, and never touching
	for at := range born {
		for _, s := range dead[at] {
			gaps = release(gaps, kernels.Span{From: s.offset, To: s.offset + kernels.RoundUp(s.bytes, alignment)})
		}
		for _, s := range born[at] {
			bytes, best := kernels.RoundUp(s.bytes, alignment), -1
			for i, gap := range gaps {
				if gap.Len() >= bytes && (best < 0 || gap.Len() < gaps[best].Len()) {
					best = i
				}
			}
			if best < 0 {
				gaps = release(gaps, kernels.Span{From: size, To: size + bytes})
				best = len(gaps) - 1
				gaps[best].To = gaps[best].From + bytes
				size = gaps[best].To
			}
			s.offset = gaps[best].From
			if gaps[best].From += bytes; gaps[best].Len() == 0 {
				gaps = slices.Delete(gaps, best, best+1)
			}
		}
	}
	return size
}

// release adds a span to the gaps, joining it to its neighbours.
func release(gaps []kernels.Span, s kernels.Span) []kernels.Span {
	first, _ := slices.BinarySearchFunc(gaps, s.From, func(gap kernels.Span, from int) int { return gap.To - from })
	end := first
	for ; end < len(gaps) && gaps[end].From <= s.To; end++ {
		s = kernels.Span{From: min(s.From, gaps[end].From), To: max(s.To, gaps[end].To)}
	}
	return slices.Replace(gaps, first, end, s)
}
