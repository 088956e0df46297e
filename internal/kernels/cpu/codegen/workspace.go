package codegen

import (
	"sync"

	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// A workspace holds what a builder needs only until it has finished. A session binds a new shape in
// the memory of the last, which spares it the collector and a megabyte of cache misses.
type workspace struct {
	// calls has those of all the steps, and steps[step][part] lists runs of them.
	calls []call
	steps [][][]span
	// Code is generated and constants are packed only in Finish, on every core.
	routines []pendingRoutine
	known    map[uint64]int  // by key, the index of a routine
	packed   map[packing]int // the offsets of constants
	shared   sharedFilters

	stages    slab[stage]
	frames    slab[frame]
	tiles     slab[openTile]
	cursors   slab[cursor]
	operands  slab[*cursor]
	epilogues slab[epilogue]
	gemms     slab[gemm]
	spans     slab[span]
	parts     slab[[]span]

	digest   digest
	bareView task.View
	key      []byte
}

var workspaces = sync.Pool{New: func() any { return &workspace{known: map[uint64]int{}, packed: map[packing]int{}} }}

// recycle may be called once nothing points into w.
func (w *workspace) recycle() {
	w.calls, w.steps, w.routines = emptied(w.calls), emptied(w.steps), emptied(w.routines)
	w.shared, w.bareView = sharedFilters{all: emptied(w.shared.all)}, task.View{}
	clear(w.known)
	clear(w.packed)
	w.stages, w.frames, w.tiles, w.cursors = emptied(w.stages), emptied(w.frames), emptied(w.tiles), emptied(w.cursors)
	w.operands, w.epilogues, w.gemms = emptied(w.operands), emptied(w.epilogues), emptied(w.gemms)
	w.spans, w.parts = emptied(w.spans), emptied(w.parts)
	workspaces.Put(w)
}

func emptied[S ~[]T, T any](s S) S {
	clear(s)
	return s[:0]
}

// A slab hands out zero elements from a few blocks. It keeps only the last, and those from before stay where they are.
type slab[T any] []T

// take returns n elements.
func (s *slab[T]) take(n int) []T {
	const leastBlock, mostBlock = 16, 1 << 10
	first := len(*s)
	if first+n > cap(*s) {
		*s, first = make([]T, 0, max(n, min(2*cap(*s), mostBlock), leastBlock)), 0
	}
	*s = (*s)[:first+n]
	return (*s)[first : first+n : first+n]
}

func (s *slab[T]) one() *T { return &s.take(1)[0] }
