package task

import "github.com/layoutopt/layoutopt/internal/base/sample"

// Warp samples In[0] through the 3x3 matrices of In[1], one for each image of Out.
// If Indexed, the int32s of In[2] pick the images of In[0]. Both are dense.
type Warp struct {
	Border      sample.Border
	BorderValue float32
	Indexed     bool
}

func (w Warp) sources() int               { return 2 + bit(w.Indexed) }
func (Warp) divisible(int) bool           { return true }
func (w Warp) sign(_ *Task, s *signature) { s.note('w', bit(w.Indexed)) }

func (Warp) needs(t Task, source int, b Box) Box {
	whole := Whole(t.In[source].Shape)
	if source == 0 {
		return whole.With(C, b[C])
	}
	return whole
}
