package catalog

import (
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Limits that keep the time and the memory of compiling in proportion to the tensors.
const (
	// Beyond manyCalls, each call must have leastCallBytes to work on.
	manyCalls      = 1 << 15
	leastCallBytes = 1 << 10
	// maxUnrolled bounds an axis that a generator goes through index by index, however the stage is
	// tiled: the depth of a GEMM, or what it finds in a table.
	maxUnrolled = 1 << 20
	maxPostOps  = 64
)

// withinCodeBudget reports whether a stage is worth its code and its calls. If not, the portable code
// does better, since it takes a whole tensor in one call.
func (s *Stage) withinCodeBudget() bool {
	if s.ISA != asm.Go && (len(s.Post) > maxPostOps || s.MC > 0 && s.In[0].Shape[task.C] > maxUnrolled) {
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

// calls estimates how many calls a stage takes however little work it has: one for each image,
// each row or each cache block, as its generator goes.
func (s *Stage) calls() int {
	images := s.Out.Shape[task.N]
	switch {
	case s.ISA == asm.Go && !s.isFused():
		return 1
	case s.ISA == asm.Go:
		return images
	case s.family().calls != nil:
		return s.family().calls(s)
	case s.MC > 0:
		return images * task.CeilDiv(s.pixels(), s.MC)
	}
	return images
}

func (s *Stage) isFused() bool {
	return !s.All(0, func(v *task.View) bool { return v.LineBuffer == 0 })
}

// compactCalls counts the calls of a kernel that merges what axes it can.
func compactCalls(s *Stage) int {
	if s.isFused() {
		return s.Out.Shape[task.N]
	}
	return s.Compact().Out.Shape[task.N]
}
