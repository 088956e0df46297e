package portable

import (
	"fmt"
	"sync"

	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Exchange returns the call that comes before step i of a Recurrent, or after the last if i is the
// number of steps. Its scratch is the workspace. It stores what the step before has computed, and
// loads the next input. A sequence that has ended goes on being computed, but is not stored.
func Exchange(t task.Task) func(i int, buffers [][]byte, scratch []byte) error {
	op := t.Op.(task.Recurrent)
	t.Op = task.Recurrent{Reverse: op.Reverse, Lengths: op.Lengths} // so that the calls do not keep the weights alive
	return func(i int, buffers [][]byte, scratch []byte) error { return exchange(&t, i, buffers, scratch) }
}

func exchange(t *task.Task, i int, buffers [][]byte, scratch []byte) error {
	op, w, steps := t.Op.(task.Recurrent), task.WorkspaceOf(t), t.In[0].Shape[task.C]
	floats := func(v *task.View) []float32 { return raw.Slice[float32](memory(v, buffers)) }
	x, initial, y := floats(&t.In[0]), floats(&t.In[1]), floats(&t.Out)
	for n := range w.Batch {
		length := steps
		if op.Lengths {
			length = int(raw.Slice[int32](memory(&t.In[2], buffers))[n])
			if length < 0 || length > steps {
				return fmt.Errorf("length %d is outside the range 0 to %d", length, steps)
			}
		}
		time := func(i int) int {
			if op.Reverse {
				return length - 1 - i
			}
			return i
		}
		row := raw.Slice[float32](scratch)[n*w.Row():][:w.Row()]
		state := func(s int) []float32 { return row[w.State(s)*w.Hidden:][:w.Hidden] }
		vector := func(of []float32, i int) []float32 { return of[(i*w.Batch+n)*w.Hidden:][:w.Hidden] }
		switch {
		case i == 0:
			clear(row)
			for s := 0; length > 0 && s < w.States; s++ {
				copy(state(s), vector(initial, s))
			}
		case i <= length:
			copy(vector(y, time(i-1)), state(0))
		default:
			clear(vector(y, i-1))
		}
		width := w.Gates * w.Hidden
		if i < length {
			copy(row[:width], x[(time(i)*w.Batch+n)*width:])
		}
		for s := 0; i == length && s < w.States; s++ {
			copy(vector(y, steps+s), state(s))
		}
	}
	return nil
}

// workspaceTables spares a run of a Recurrent from allocating the table of buffers that its step takes.
var workspaceTables = sync.Pool{New: func() any { return new([task.Scratch + 1][]byte) }}

// Recurrent prepares a task.Recurrent.
func Recurrent(t task.Task) Kernel {
	w := task.WorkspaceOf(&t)
	var step []Call
	spare := 0
	for _, part := range t.Op.(task.Recurrent).Step(w) {
		k := Map(part)
		if _, ok := part.Op.(task.Conv); ok {
			k = Conv(part)
		}
		step, spare = append(step, k.Bind(part)), max(spare, k.Scratch)
	}
	return Kernel{Scratch: w.Bytes() + spare, Bind: func(tile task.Task) Call {
		exchange, steps := Exchange(tile), tile.In[0].Shape[task.C]
		return func(buffers [][]byte, scratch []byte) error {
			table := workspaceTables.Get().(*[task.Scratch + 1][]byte)
			table[task.Scratch] = scratch
			defer func() {
				table[task.Scratch] = nil
				workspaceTables.Put(table)
			}()
			for i := range steps + 1 {
				err := exchange(i, buffers, scratch)
				for j := 0; err == nil && i < steps && j < len(step); j++ {
					err = step[j](table[:], scratch[w.Bytes():])
				}
				if err != nil {
					return err
				}
			}
			return nil
		}
	}}
}
