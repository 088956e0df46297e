// Package task describes the work of one kernel, apart from any graph and any back end.
//
// Each type of task is an Op in a file of its own, and each back end has one table of the types
// that it runs. A task is a value and is never changed, though some Ops hold functions.
package task

// Task computes Out: Op gives each element a float32, and Post takes it on from there.
type Task struct {
	Op Op
	// In holds the Op's own inputs, and then the operands of Post.
	In   []View
	Out  View
	Post []PostOp
	// Origin is where Out starts in the task that this one is a tile of.
	Origin Index
}

// Op is the type of a task, with its attributes.
type Op interface {
	// sources returns how many of a task's inputs the Op itself reads.
	sources() int
	// needs returns the part of a source that a box of the output depends on.
	needs(t Task, source int, b Box) Box
	// divisible reports whether the output can be tiled along an axis.
	divisible(axis int) bool
	// sign adds whatever decides which kernels can run the task, and how long they take.
	sign(t *Task, s *signature)
}

// PostOp is an elementwise function, named and defined as the modes of package opr are.
// The clamps are all "clip".
type PostOp struct {
	Func string
	// Operand is the index in Task.In of a second operand, which has Out's shape, or fewer
	// channels and zeros beyond them. If it is 0, a binary function's second operand is Alpha.
	Operand     int
	Reverse     bool
	Alpha, Beta float32
}

// The operands of post-ops that generated code has a general register for. Fusion keeps to these.
const (
	// MaxWindowOperands holds for a convolution or a pooling. Constants for each channel do not count.
	MaxWindowOperands = 2
	// MaxOperands holds for any other task.
	MaxOperands = 3
)

// Sources returns how many of In the Op itself reads.
func (t *Task) Sources() int { return t.Op.sources() }

// A mover is an Op that gives elements of its sources, and computes nothing.
type mover interface{ moves() }

// Raw reports whether elements pass through as they are stored.
func (t *Task) Raw() bool {
	if _, ok := t.Op.(mover); !ok {
		return false
	}
	in := &t.In[0]
	return len(t.Post) == 0 && in.DType == t.Out.DType && in.Zero == t.Out.Zero && in.Scale == 0
}

// Exact reports whether the task is quantized, and so may fuse no multiply with an add.
func (t *Task) Exact() bool { return t.In[0].DType.IsByte() || t.Out.DType.IsByte() || t.Integers() }

// An indexed Op has its kernels look up where they read, in tables that they build ahead.
type indexed interface{ tableBytes(out Index) int }

// TableBytes returns the size of the task's index tables, which can outgrow its elements.
func (t *Task) TableBytes() int {
	if op, ok := t.Op.(indexed); ok {
		return op.tableBytes(t.Out.Shape)
	}
	return 0
}

// Change returns t with f applied to Out and to the inputs from the first on.
func (t Task) Change(first int, f func(v *View)) Task {
	// Out goes with the inputs, since a pointer to it would move all of t to the heap.
	inputs := len(t.In)
	views := append(append(make([]View, 0, inputs+1), t.In...), t.Out)
	for i := min(first, inputs); i <= inputs; i++ {
		f(&views[i])
	}
	t.In, t.Out = views[:inputs:inputs], views[inputs]
	return t
}

// All reports whether f holds for Out and for the inputs from the first on.
func (t *Task) All(first int, f func(v *View) bool) bool {
	for i := first; i < len(t.In); i++ {
		if !f(&t.In[i]) {
			return false
		}
	}
	return f(&t.Out)
}
