package task

// Table gives Entries[b] for each byte b of In[0], as it is stored. It takes no Post.
type Table struct{ Entries *[256]byte }

func (Table) sources() int                   { return 1 }
func (Table) needs(_ Task, _ int, b Box) Box { return b }
func (Table) divisible(int) bool             { return true }
func (op Table) sign(t *Task, s *signature)  { s.note('t', bit(op.KeepsZero(t))) }

// KeepsZero reports whether the table takes the input's zero point to the output's, and so keeps padding lanes.
func (op Table) KeepsZero(t *Task) bool { return op.Entries[byte(t.In[0].Zero)] == byte(t.Out.Zero) }
