package catalog

import (
	"slices"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Limits that keep the time and the memory of compiling in proportion to the tensors.
const (
	// Beyond manyCalls, each call must have leastCallBytes to work on.
	manyCalls      = 1 << 15
	leastCallBytes = 1 << 10
	longestWalk    = 1 << 20
	longestPost    = 64
)

// modest reports whether a stage is worth its code and its calls. If not, the portable code
// does better, since it takes a whole tensor in one call.
func (s *Stage) modest() bool {
	if s.ISA != asm.Go && (len(s.Post) > longestPost || s.walk() > longestWalk || s.swampedByTaps()) {
		return false
	}
	calls := s.calls()
	// Bytes would count only one image of a batch that passes through the same memory.
	bytes := func(v task.View) int {
		v.Strides[task.N] = max(v.Strides[task.N], 1)
		return v.Bytes()
	}
	return calls <= manyCalls || max(bytes(s.In[0]), bytes(s.Out))/calls >= leastCallBytes
}

// walk returns the longest axis that a generator must go through index by index, however the
// stage is cut: what it sums along, or what it finds in a table.
func (s *Stage) walk() (longest int) {
	switch {
	case s.Family == Reduce:
		t := s.Compact()
		for axis, reduced := range t.Op.(task.Reduce).Axes {
			if reduced {
				longest = max(longest, t.In[0].Shape[axis])
			}
		}
	case s.Family == Gather:
		longest = slices.Max(s.Out.Shape[:])
	case s.Chunk > 0:
		longest = s.In[0].Shape[task.C]
	}
	return longest
}

// swampedByTaps reports whether a Resize's tables would be large, and far larger than its output.
// It has one for each fraction at which a row is sampled.
func (s *Stage) swampedByTaps() bool {
	const tapBytes, smallTables, far = 56, 64 << 20, 4
	op, resizes := s.Op.(task.Resize)
	if !resizes {
		return false
	}
	shape := s.Out.Shape
	rows, most := shape[task.H], max(far*shape.Size()*s.Out.DType.Size(), smallTables)/tapBytes/shape[task.W]
	if rows <= most {
		return false
	}
	fractions := map[float32]bool{}
	for y := range min(rows, manyCalls) {
		fractions[op.Source(0, y).Fraction] = true
	}
	return len(fractions) > most
}

// calls estimates how many calls a stage takes however little work it has: one for each image,
// each row or each chunk, as its generator goes.
func (s *Stage) calls() int {
	images := s.Out.Shape[task.N]
	fused := s.Out.LineBuffer != 0 || slices.ContainsFunc(s.In, func(v task.View) bool { return v.LineBuffer != 0 })
	switch {
	case s.ISA == asm.Go && !fused:
		return 1
	case s.ISA == asm.Go:
		return images
	case s.WinogradSide() > 0:
		points := (s.WinogradSide() + 2) * (s.WinogradSide() + 2)
		return images * task.CeilDiv(s.pixels(), s.Chunk) * points
	case s.Family == MatMul:
		return images * s.Out.Shape[task.H] * task.CeilDiv(s.Out.Shape[task.W], s.Chunk)
	case s.Chunk > 0:
		return images * task.CeilDiv(s.pixels(), s.Chunk)
	case s.Family == Resample:
		return images * s.Out.Shape[task.H]
	case s.Family == Gather:
		turned, _ := Turned(s.Task)
		return max(images, turned.Out.Shape[task.N])
	case !fused && (s.Family == Map || s.Family == Relayout || s.Family == Reduce):
		return s.Compact().Out.Shape[task.N]
	}
	return images
}
