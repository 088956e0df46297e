package codegen

import "github.com/layoutopt/layoutopt/internal/kernels/task"

// pairedLayout is the order in which paired products take the depth, and where their operands lie.
//
// A row of inputs has the depth in whole vectors, then a vector of its scale, its flag, its inverse and
// each block's term, and then room for its sums. The weights start with a scale for each position of
// the depth. Each panel then has rows of 32 bits for each output: for each block a term and then
// the weights in the order of its steps, and at the end the outputs' scales and their biases.
type pairedLayout struct {
	depth, outputs, lanes, width int
	blocks                       []pairedBlock
	// rows counts those of a panel.
	rows int
}

// A pairedBlock is a part of the depth whose terms are taken off together, which keeps the running sum small.
type pairedBlock struct {
	// term is the panel's row of it.
	term int
	runs []pairedRun
}

// A pairedRun is steps along the depth. Step i takes position first+i and, unless distance is 0,
// the two that lie that far and twice as far beyond it. Of three, the first two are paired.
type pairedRun struct {
	first, distance, steps int
	// row is the panel's first for it.
	row int
}

func (r *pairedRun) terms() int { return 1 + 2*min(r.distance, 1) }

// blockTriples is how many times three vectors a block has.
const blockTriples = 8

func newPairedLayout(depth, outputs, lanes, vectors int) *pairedLayout {
	l := &pairedLayout{depth: depth, outputs: outputs, lanes: lanes, width: vectors * lanes}
	open := func() {
		l.blocks, l.rows = append(l.blocks, pairedBlock{term: l.rows}), l.rows+1
	}
	add := func(first, distance, steps int) {
		b, run := &l.blocks[len(l.blocks)-1], pairedRun{first, distance, steps, l.rows}
		if steps > 0 {
			b.runs, l.rows = append(b.runs, run), l.rows+steps*run.terms()
		}
	}
	whole := depth - depth%(3*lanes)
	for _, part := range (span{To: whole}).Chunks(3 * blockTriples * lanes) {
		open()
		add(part.From, part.Len()/3, part.Len()/3)
	}
	if whole == 0 {
		open()
	}
	// What is left is paired within each vector.
	rest := span{From: whole, To: depth}.Chunks(lanes)
	for _, vector := range rest {
		add(vector.From, vector.Len()/3, vector.Len()/3)
	}
	for _, vector := range rest {
		add(vector.To-vector.Len()%3, 0, vector.Len()%3)
	}
	l.rows += 2
	return l
}

func (l *pairedLayout) paddedDepth() int { return task.RoundUp(l.depth, l.lanes) }

// The numbers that follow a row of inputs.
const (
	scaleField = iota
	flagField
	inverseField
	firstTermField
)

func (l *pairedLayout) fieldAt(field int) int { return 4 * (l.paddedDepth() + field) }

// partialsAt returns where in a row a vector of partial sums lies: that of the squares, and then each block's.
// The first takes the place of the fields.
func (l *pairedLayout) partialsAt(i int) int { return l.fieldAt(i * l.lanes) }

func (l *pairedLayout) sumsAt() int { return l.partialsAt(1) }

// rowFloats is the distance between two rows of inputs.
func (l *pairedLayout) rowFloats() int {
	return task.Unaliased(l.sumsAt()/4+max(l.width, len(l.blocks)*l.lanes), 4)
}

func (l *pairedLayout) panelBytes() int { return 4 * l.rows * l.width }

// panelAt returns the offset of the panel that holds an output.
func (l *pairedLayout) panelAt(output int) int {
	return 4*l.paddedDepth() + output/l.width*l.panelBytes()
}

func (l *pairedLayout) bytes() int { return l.panelAt(task.RoundUp(l.outputs, l.width)) }

// offsets returns how many bytes into a panel the row of each position of the depth lies.
func (l *pairedLayout) offsets() []int32 {
	offsets := make([]int32, l.depth)
	for _, b := range l.blocks {
		for _, run := range b.runs {
			for i := range run.steps * run.terms() {
				offsets[run.first+i/run.terms()+i%run.terms()*run.distance] = int32(4 * (run.row + i) * l.width)
			}
		}
	}
	return offsets
}
