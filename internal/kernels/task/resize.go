package task

import (
	"math"
	"unsafe"

	"github.com/layoutopt/layoutopt/internal/base/sample"
)

// Resize samples In[0] bilinearly along H and W. Source(0, y) and Source(1, x) say where.
type Resize struct {
	Source func(axis, i int) sample.Span
}

func (Resize) sources() int       { return 1 }
func (Resize) divisible(int) bool { return true }

func (Resize) needs(t Task, _ int, b Box) Box {
	return Whole(t.In[0].Shape).With(N, b[N]).With(C, b[C])
}

func (r Resize) sign(t *Task, s *signature) {
	s.note('r')
	last := t.Out.Shape[H] - 1
	for _, row := range []int{min(1, last), last / 2, last} { // the fractions decide how many tables it takes
		s.note(int(math.Float32bits(r.Source(0, row).Fraction)))
	}
}

func (Resize) tableBytes(out Index) int { return (out[H] + out[W]) * int(unsafe.Sizeof(sample.Span{})) }
