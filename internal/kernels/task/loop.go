package task

// Loop calls Run for each row of Out, which is dense, with all the bytes of each input. It takes no Post.
type Loop struct {
	// Name tells loops apart.
	Name string
	// Cycles is about what one element of Out takes.
	Cycles float64
	Inputs int
	Run    func(row int, out []byte, in [4][]byte) error
}

func (l Loop) sources() int                      { return l.Inputs }
func (Loop) divisible(axis int) bool             { return axis == H }
func (Loop) needs(t Task, source int, _ Box) Box { return Whole(t.In[source].Shape) }
func (l Loop) sign(_ *Task, s *signature)        { *s = append(*s, "loop "+l.Name...) }
