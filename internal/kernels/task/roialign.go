package task

import "github.com/layoutopt/layoutopt/internal/base/sample"

// RoiAlign pools a box of the float32 images of In[0] for each image of Out, as in opr.RoiAlign.
// In[1] holds the boxes and In[2] the indices of their images, and both are dense.
type RoiAlign struct {
	sample.Regions
	Max bool
}

func (RoiAlign) sources() int                        { return 3 }
func (RoiAlign) divisible(axis int) bool             { return axis == N || axis == C }
func (RoiAlign) needs(t Task, source int, b Box) Box { return Warp{}.needs(t, source, b) }
func (r RoiAlign) sign(_ *Task, s *signature)        { s.note('o', r.Points, bit(r.Max)) }
