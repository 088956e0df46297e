package codegen

import (
	"slices"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/portable"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// A call is to a routine, or else to Go code, or is the head of a loop over the calls that follow it.
type call struct {
	routine int
	args    []address
	open    *openTile
	inGo    *goCall
	loop    *callLoop
	stage   int
}

// A goCall has the scratch from an offset on. If it has no code, byTrip is told the trip of its loop.
type goCall struct {
	code    portable.Call
	byTrip  func(trip int, buffers [][]byte, scratch []byte) error
	scratch int
}

// A callLoop repeats so many calls. Each of their arguments, in order, moves on by its step.
type callLoop struct {
	trips, calls int
	steps        []int
}

// maxLoopDepth is the most loops of calls that nest: over the rows and columns of cache blocks, and
// within those over Winograd's points, with one more for a transposed convolution's bands or a product's matrices.
const maxLoopDepth = 4

// An address in a buffer below 0 lies in the program's chunk of the number ^buffer.
type address struct {
	buffer task.Buffer
	offset int
}

// eachAlike appends the calls that emit makes for each of n indices, which must differ only in
// addresses that move evenly. It asks for the first two, and makes a loop of them if it can.
func (b *Builder) eachAlike(n int, emit func(i int)) {
	head := len(b.calls)
	emit(0)
	if n == 1 {
		return
	}
	middle := len(b.calls)
	emit(1)
	first, second := b.calls[head:middle], b.calls[middle:]
	if !slices.EqualFunc(first, second, alike) {
		for i := 2; i < n && !b.stopped(); i++ {
			emit(i)
		}
		return
	}
	loop := &callLoop{trips: n, calls: len(first)}
	for i, c := range first {
		for j, a := range c.args {
			loop.steps = append(loop.steps, second[i].args[j].offset-a.offset)
		}
	}
	b.calls = slices.Insert(b.calls[:middle], head, call{loop: loop})
}

func alike(c, d call) bool {
	switch {
	case c.inGo != nil || d.inGo != nil:
		return false
	case c.loop != nil || d.loop != nil:
		return c.loop != nil && d.loop != nil && c.loop.trips == d.loop.trips && c.loop.calls == d.loop.calls && slices.Equal(c.loop.steps, d.loop.steps)
	}
	return c.routine == d.routine && (c.open == nil || *c.open == *d.open)
}

// eachPiece is eachAlike for each run of neighbouring pieces of H (0) or W (1) that are of one size,
// and that the edges of a task's input clip alike. The first piece stands alone.
func (b *Builder) eachPiece(t *task.Task, i int, pieces []span, emit func(piece span)) {
	w, slides := t.Window()
	if !slides {
		w = task.Point
	}
	kind := func(piece span) [4]int {
		reach := w[i].Reach(piece)
		return [4]int{piece.Len(), min(reach.From, 0), max(reach.To-t.In[0].Shape[axisH+i], 0), piece.From % w[i].Period()}
	}
	for first := 0; first < len(pieces); {
		end := first + 1
		for first > 0 && end < len(pieces) && kind(pieces[end]) == kind(pieces[first]) {
			end++
		}
		b.eachAlike(end-first, func(j int) { emit(pieces[first+j]) })
		first = end
	}
}

// callTable is a finished program's calls and their arguments. They are packed, in the order that
// they run, since they will have left the cache by the next run, and a session keeps dozens of tables.
type callTable struct {
	// steps holds the first of each step's parts, and parts the first of each part's calls. One more entry ends each.
	steps, parts []int32
	calls        []packedCall
	args         []packedAddress
	// numbers holds those of open routines, and each loop's trips and steps.
	numbers []int
	inGo    []goCall
}

type packedCall struct {
	// routine is the complement of an index of inGo, if it is negative. A loop has its calls as args.
	routine, stage, firstArg, args, firstNumber int32
}

// loopHead is the routine of a loop.
const loopHead = 1<<31 - 1

// packedAddress has the buffer above the offset.
type packedAddress int64

const offsetBits = 44

func (a packedAddress) unpack() (buffer, offset int) {
	return int(a >> offsetBits), int(a & (1<<offsetBits - 1))
}

func (t *callTable) of(step, part int) []packedCall {
	i := int(t.steps[step]) + part
	return t.calls[t.parts[i]:t.parts[i+1]]
}

func (b *Builder) layOut() (t callTable) {
	var calls, args, numbers int
	for i := range b.calls {
		c := &b.calls[i]
		calls, args = calls+1, args+len(c.args)
		if c.loop != nil {
			numbers += 1 + len(c.loop.steps)
		} else if c.open != nil {
			numbers += len(b.routines[c.routine].formulas)
		}
	}
	t.calls, t.args, t.numbers = make([]packedCall, 0, calls), make([]packedAddress, 0, args), make([]int, 0, numbers+1)
	for _, step := range b.steps {
		t.steps = append(t.steps, int32(len(t.parts)))
		for _, part := range step {
			t.parts = append(t.parts, int32(len(t.calls)))
			for _, run := range part {
				for i := run.From; i < run.To; i++ {
					t.pack(&b.calls[i], b.routines)
				}
			}
		}
	}
	t.steps, t.parts = append(t.steps, int32(len(t.parts))), append(t.parts, int32(len(t.calls)))
	t.numbers = append(t.numbers, 0) // for a last call to point at
	return t
}

func (t *callTable) pack(c *call, routines []pendingRoutine) {
	packed := packedCall{int32(c.routine), int32(c.stage), int32(len(t.args)), int32(len(c.args)), int32(len(t.numbers))}
	switch {
	case c.inGo != nil:
		packed.routine, t.inGo = ^int32(len(t.inGo)), append(t.inGo, *c.inGo)
	case c.loop != nil:
		packed.routine, packed.args = loopHead, int32(c.loop.calls)
		t.numbers = append(append(t.numbers, c.loop.trips), c.loop.steps...)
	case c.open != nil:
		formulas := routines[c.routine].formulas
		for i := range formulas {
			t.numbers = append(t.numbers, formulas[i].of(c.open))
		}
	}
	for _, a := range c.args {
		t.args = append(t.args, packedAddress(a.buffer)<<offsetBits|packedAddress(a.offset))
	}
	t.calls = append(t.calls, packed)
}
