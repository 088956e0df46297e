package task

// Grid says how points, whose coordinates run from -1 to 1 across an image, read an axis.
type Grid struct {
	// Taps is how many elements a point reads along each axis: 1 for the nearest, 2 for linear, 4 for cubic.
	Taps int
	// AlignCorners puts -1 and 1 at the centres of the outer elements, rather than at their outer edges.
	AlignCorners bool
	// Zeros says that all beyond the edges reads zero.
	Zeros bool
	// Along returns the taps of a coordinate on an axis of n elements. An index of -1 reads zero.
	Along func(coordinate float32, n int) (indices [4]int, weights [4]float32)
}

// GridSample samples the images of In[0] at the points of In[1], with one tap or two along each axis.
// In[1] is dense, and has Out's N, H and W, and then x and y.
type GridSample struct{ Grid }

func (GridSample) sources() int                        { return 2 }
func (GridSample) divisible(int) bool                  { return true }
func (GridSample) needs(t Task, source int, b Box) Box { return Warp{}.needs(t, source, b) }
func (g GridSample) sign(_ *Task, s *signature)        { s.note('g', g.Taps) }

// GridFilter is a GridSample with any number of taps, of images or of volumes. In[0]'s H counts
// through the rows of all its Depth planes, and Out's and In[1]'s do likewise.
type GridFilter struct {
	Grid
	// Depth is 0 for images.
	Depth int
}

func (GridFilter) sources() int                        { return 2 }
func (GridFilter) divisible(int) bool                  { return true }
func (GridFilter) needs(t Task, source int, b Box) Box { return Warp{}.needs(t, source, b) }
func (g GridFilter) sign(_ *Task, s *signature)        { s.note('G', g.Taps, g.Depth) }
