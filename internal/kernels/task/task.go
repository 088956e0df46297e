// Package task describes the work of one kernel as plain data. Its sub-packages
// choose, generate and run the code. None of them knows of graphs.
package task

import "github.com/layoutopt/layoutopt/internal/base/sample"

// Task computes Out: Op gives each element a float32, and Post takes it on from there.
type Task struct {
	Op Op
	// In holds the Op's own inputs, and then the operands of Post.
	In   []View
	Out  View
	Post []Step
	// Origin is where Out starts in the task that this one was cut from.
	Origin Index
}

// Step is an elementwise function, named and defined as the modes of package opr are.
// The clamps are all "clip".
type Step struct {
	Func string
	// Operand is the index in Task.In of a second operand, which has Out's shape, or fewer
	// channels and zeros beyond them. If it is 0, a binary function's second operand is Alpha.
	Operand     int
	Reverse     bool
	Alpha, Beta float32
}

// Op is one of the types below. Each is a value, and is never changed.
type Op interface{ op() }

// Map gives each element of In[0], which has Out's shape. With no Post it is a relayout.
type Map struct{}

// Table gives Entries[b] for each byte b of In[0], as it is stored. It takes no Post.
type Table struct{ Entries *[256]byte }

// Copy gives elements of its first Inputs views, found axis by axis.
type Copy struct {
	Inputs int
	// Source returns the input for index i along the axis Joined.
	Joined int
	Source func(i int) int
	// Offset returns how many elements index i along an axis adds to the position in an
	// input, or -1 where the result is Fill, an element as it is stored.
	Offset func(input, axis, i int) int
	Fill   float64
}

// Pack regroups the bytes of In[0] as the 32-bit words of Out, for a dot product to read:
// two channels widened to 16 bits, or four as they are but for Flip, which inverts the top bits.
type Pack struct {
	Channels int
	Flip     bool
}

// Conv is a convolution of In[0], or the transpose of one.
//
// On bytes it sums (x - In[0].Zero) * (weight - Zero(channel)) and the bias as an int32,
// and gives that as a float32 times Multiplier(channel).
type Conv struct {
	Window
	Filter
}

// Pool gives the greatest element in each window of In[0], or their sum times
// float32(In[0].Scale / count), the elements then being read without their scale.
type Pool struct {
	Window
	Max bool
	// Counted holds the input rows and columns, padding perhaps among them, that count.
	Counted [2]Span
}

// Resize samples In[0] bilinearly along H and W. Source(0, y) and Source(1, x) say where.
type Resize struct {
	Source func(axis, i int) sample.Span
}

// Warp samples In[0] through the 3x3 matrices of In[1], one for each image of Out.
// If Indexed, the int32s of In[2] pick the images of In[0]. Both are dense.
type Warp struct {
	Border      sample.Border
	BorderValue float32
	Indexed     bool
}

// Reduction is what Reduce does along its axes.
type Reduction string

// The first five leave Out an extent of 1 along the axes. The others keep In[0]'s shape.
const (
	Sum        Reduction = "sum" // read without In[0].Scale, and multiplied by Factor
	Max        Reduction = "max"
	Min        Reduction = "min"
	ArgMax     Reduction = "argmax" // to int64, with no Post
	ArgMin     Reduction = "argmin"
	Softmax    Reduction = "softmax"
	LogSoftmax Reduction = "logsoftmax"
	Normalize  Reduction = "normalize"
)

// Reduce works on the elements of In[0] that differ only along Axes.
type Reduce struct {
	Kind            Reduction
	Axes            [4]bool
	Factor, Epsilon float32
	// Last makes the last index win a tie.
	Last bool
}

// MatMul multiplies matrices: Out(n, c, h, w) is the sum over k of In[0](n, k, h, w) * In[1](n, c, h, k).
type MatMul struct{}

func (Map) op()    {}
func (Table) op()  {}
func (Copy) op()   {}
func (Pack) op()   {}
func (Conv) op()   {}
func (Pool) op()   {}
func (Resize) op() {}
func (Warp) op()   {}
func (Reduce) op() {}
func (MatMul) op() {}

// Sources returns how many of In the Op itself reads.
func (t *Task) Sources() int {
	switch op := t.Op.(type) {
	case Copy:
		return op.Inputs
	case MatMul:
		return 2
	case Warp:
		if op.Indexed {
			return 3
		}
		return 2
	default:
		return 1
	}
}

// Raw reports whether elements pass through as they are stored.
func (t *Task) Raw() bool {
	switch t.Op.(type) {
	case Map, Copy:
		in := &t.In[0]
		return len(t.Post) == 0 && in.DType == t.Out.DType && in.Zero == t.Out.Zero && in.Scale == 0
	default:
		return false
	}
}

// Exact reports whether the task is quantized, and so may fuse no multiply with an add.
func (t *Task) Exact() bool { return t.In[0].DType.IsByte() || t.Out.DType.IsByte() || t.Integers() }

// Integers reports whether the task is a quantized convolution.
func (t *Task) Integers() bool {
	op, convolves := t.Op.(Conv)
	return convolves && op.WeightType.IsByte()
}

// Relayout returns the task that copies elements, as they are stored, between two views.
func Relayout(from, to View) Task {
	from.Scale = 0
	return Task{Op: Map{}, In: []View{from}, Out: to}
}
