package task

// The reductions that only an ExactReduce has.
const (
	Mean    Reduction = "mean"
	Product Reduction = "prod"
)

// ExactReduce is a Reduce that works in 64 bits: on integers, on float64, and for a Product of float32. Its kinds are
// those that collapse the axes. No view has blocks, and it takes no Post.
type ExactReduce struct {
	Kind Reduction
	Axes [4]bool
	Last bool
}

func (ExactReduce) sources() int              { return 1 }
func (r ExactReduce) divisible(axis int) bool { return !r.Axes[axis] }

func (r ExactReduce) needs(t Task, source int, b Box) Box {
	return Reduce{Axes: r.Axes}.needs(t, source, b)
}

func (r ExactReduce) sign(t *Task, s *signature) {
	Reduce{Kind: "exact " + r.Kind, Axes: r.Axes}.sign(t, s)
}
