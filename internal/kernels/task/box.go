package task

// Span is the indices from From up to, but not including, To.
type Span struct{ From, To int }

// Len returns the number of indices.
func (s Span) Len() int { return max(s.To-s.From, 0) }

// Has reports whether i is one of the indices.
func (s Span) Has(i int) bool { return i >= s.From && i < s.To }

// Within returns the part of s in 0..extent.
func (s Span) Within(extent int) Span {
	from := min(max(s.From, 0), extent)
	return Span{from, min(max(s.To, from), extent)}
}

// Chunks splits s into pieces of that size. The last may be smaller.
func (s Span) Chunks(size int) []Span {
	pieces := make([]Span, 0, CeilDiv(s.Len(), size))
	for from := s.From; from < s.To; from += size {
		pieces = append(pieces, Span{from, min(from+size, s.To)})
	}
	return pieces
}

// Split divides s into at most n pieces that start at multiples of grain and are as even as can be.
func (s Span) Split(n, grain int) []Span {
	return s.split(make([]Span, 1), n, grain) // which is inlined, so that one piece takes no heap
}

func (s Span) split(pieces []Span, n, grain int) []Span {
	grains, from := CeilDiv(s.Len(), grain), s.From
	n = min(n, grains)
	if n > len(pieces) {
		pieces = make([]Span, n)
	}
	pieces = pieces[:n]
	for i := range pieces {
		size := grains / n
		if i < grains%n {
			size++
		}
		pieces[i] = Span{from, min(from+size*grain, s.To)}
		from = pieces[i].To
	}
	return pieces
}

// Tiles splits s into the fewest even pieces of at most that size.
func (s Span) Tiles(size int) []Span { return s.Split(CeilDiv(s.Len(), size), 1) }

// Box is a span along each axis.
type Box [4]Span

// Whole returns the box that covers a shape.
func Whole(shape Index) Box {
	return Box{{0, shape[N]}, {0, shape[C]}, {0, shape[H]}, {0, shape[W]}}
}

// First returns the box's least index.
func (b Box) First() Index { return Index{b[N].From, b[C].From, b[H].From, b[W].From} }

// Shape returns the box's extents.
func (b Box) Shape() Index { return Index{b[N].Len(), b[C].Len(), b[H].Len(), b[W].Len()} }

// With returns b with another span along one axis.
func (b Box) With(axis int, s Span) Box {
	b[axis] = s
	return b
}
