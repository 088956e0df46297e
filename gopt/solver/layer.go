package solver

import "slices"

// A pathEdge is the last edge of the shortest path to a state.
type pathEdge struct {
	parent int // the edge before, in the trail
	choice int
}

// A layer is a set of states, each with the least slack found for it. It keeps
// the best few, in the order of their arrival.
type layer struct {
	slots  int     // the size of a state
	width  int     // how many states trim keeps
	limit  float64 // only less slack is of interest; trim lowers it
	states []int32
	slacks []float64
	steps  []pathEdge
	index  []int32 // a hash table of positions plus one, at most half full
	sorted []float64
}

func (l *layer) reset(slots, width int, limit float64) {
	l.slots, l.width, l.limit = slots, width, limit
	l.truncate(0)
	l.reindex(16)
}

func (l *layer) state(i int) []int32 { return l.states[i*l.slots:][:l.slots] }

func (l *layer) insert(state []int32, slack float64, via pathEdge) {
	entry := l.find(state)
	i := *entry - 1
	if i >= 0 {
		if slack < l.slacks[i] {
			l.slacks[i], l.steps[i] = slack, via
		}
		return
	}
	l.states, l.slacks, l.steps = append(l.states, state...), append(l.slacks, slack), append(l.steps, via)
	*entry = int32(len(l.slacks))
	n := len(l.slacks)
	switch {
	case n >= 2*l.width:
		l.trim()
		l.reindex(len(l.index))
	case 2*n > len(l.index):
		l.reindex(4 * len(l.index))
	}
}

// find returns the entry of the index where state is, or would go.
func (l *layer) find(state []int32) *int32 {
	var hash uint64
	for _, id := range state {
		hash = (hash + uint64(id)) * 0x9e3779b97f4a7c15
	}
	for i := int(hash >> 33); ; i++ {
		entry := &l.index[i&(len(l.index)-1)]
		if *entry == 0 || slices.Equal(l.state(int(*entry-1)), state) {
			return entry
		}
	}
}

func (l *layer) reindex(size int) {
	l.index = append(l.index[:0], make([]int32, size)...)
	for i := range l.slacks {
		*l.find(l.state(i)) = int32(i + 1)
	}
}

// trim gives up all but the best states, and lowers the limit to the least
// slack given up. It leaves the index stale.
func (l *layer) trim() {
	if len(l.slacks) <= l.width {
		return
	}
	l.sorted = append(l.sorted[:0], l.slacks...)
	slices.Sort(l.sorted)
	l.limit = l.sorted[l.width]
	better, _ := slices.BinarySearch(l.sorted, l.limit)
	kept, ties := 0, l.width-better
	for i, slack := range l.slacks {
		if slack == l.limit {
			ties--
		}
		if slack < l.limit || slack == l.limit && ties >= 0 {
			copy(l.state(kept), l.state(i))
			l.slacks[kept], l.steps[kept] = slack, l.steps[i]
			kept++
		}
	}
	l.truncate(kept)
}

func (l *layer) truncate(n int) {
	l.states, l.slacks, l.steps = l.states[:n*l.slots], l.slacks[:n], l.steps[:n]
}
