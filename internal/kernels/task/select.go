package task

// Select gives In[1] where the bools of In[0] are true, and In[2] elsewhere, as they are stored.
type Select struct{ elementwise }

func (Select) sources() int               { return 3 }
func (Select) sign(_ *Task, s *signature) { *s = append(*s, "select"...) }
