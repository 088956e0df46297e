package task

// Map gives each element of In[0], which has Out's shape. With no Post it is a relayout.
type Map struct{}

func (Map) sources() int                   { return 1 }
func (Map) needs(_ Task, _ int, b Box) Box { return b }
func (Map) divisible(int) bool             { return true }
func (Map) sign(t *Task, s *signature)     { s.note('m', bit(t.Raw())) }
func (Map) moves()                         {}

// Relayout returns the task that copies elements, as they are stored, between two views.
func Relayout(from, to View) Task {
	from.Scale = 0
	return Task{Op: Map{}, In: []View{from}, Out: to}
}
