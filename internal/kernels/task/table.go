package task

// Table gives Entries[b] for each byte b of In[0], as it is stored. It takes no Post.
type Table struct{ Entries *[256]byte }

func (Table) sources() int                    { return 1 }
func (Table) needs(_ *Task, _ int, b Box) Box { return b }
func (Table) divisible(int) bool              { return true }
func (Table) sign(_ *Task, s *signature)      { s.note('t') }
