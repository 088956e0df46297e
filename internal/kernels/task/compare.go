package task

// elementwise is embedded by the Ops whose sources all have Out's shape, and are read in their
// own types, with no float32 between. They take no Post.
type elementwise struct{}

func (elementwise) needs(_ Task, _ int, b Box) Box { return b }
func (elementwise) divisible(int) bool             { return true }

// Compare gives bools that say whether In[0] and In[1] are in a relation: equal, less or greater.
type Compare struct {
	elementwise
	Relation string
}

func (Compare) sources() int               { return 2 }
func (Compare) sign(_ *Task, s *signature) { *s = append(*s, "compare"...) }
