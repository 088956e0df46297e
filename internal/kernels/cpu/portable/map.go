package portable

import (
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

func bindMap(tile task.Task) Call {
	if call, ok := Move(tile); ok {
		return call
	}
	e := newEpilogue(tile.Compact())
	in, axis := &e.In[0], longest(&e.Out)
	if !e.Raw() {
		return e.byLines(axis, func(dst []float32, at task.Index, buffers [][]byte, _ []byte) {
			readReals(dst, in, memory(in, buffers), at, axis)
		})
	}
	return byRuns(&e.Task, axis, bySize(in.DType, moveStrided[uint8], moveStrided[uint16], moveStrided[uint32], moveStrided[uint64]))
}

func moveStrided[T raw.Element](dst []byte, to int, src []byte, from, n int) {
	moveRun(raw.Slice[T](dst), to, raw.Slice[T](src), from, n)
}

// byRuns returns the call that hands f each run of n elements that lie evenly in both In[0] and Out.
func byRuns(t *task.Task, axis int, f func(dst []byte, to int, src []byte, from, n int)) Call {
	in, out := &t.In[0], &t.Out
	return func(buffers [][]byte, _ []byte) error {
		src, dst := memory(in, buffers), memory(out, buffers)
		lines(task.Whole(out.Shape), axis, out.Shape[axis], func(at task.Index, left int) {
			for left > 0 {
				n, from := run(in, at, axis, left)
				n, to := run(out, at, axis, n)
				f(dst[out.At(at):], to, src[in.At(at):], from, n)
				at[axis], left = at[axis]+n, left-n
			}
		})
		cleanPadding(out, dst)
		return nil
	}
}

// Move returns a call that does a relayout by copying long runs of bytes, which nothing does
// faster. It returns false for any other task.
func Move(tile task.Task) (Call, bool) {
	const long = 256
	if _, ok := tile.Op.(task.Map); !ok || !tile.Raw() {
		return nil, false
	}
	t, size := tile.Unblocked().Compact(), tile.Out.DType.Size()
	if t.Out.Shape[task.C]*size < long || !t.All(0, func(v *task.View) bool { return v.Block == 1 && v.Strides[task.C] == 1 }) {
		return nil, false
	}
	return byRuns(&t, task.C, func(dst []byte, _ int, src []byte, _, n int) { copy(dst, src[:n*size]) }), true
}

// Tabulate returns what a Map from bytes to bytes, with no other operand, gives for each.
func Tabulate(t task.Task) *[256]byte {
	var bytes, entries [256]byte
	for i := range bytes {
		bytes[i] = byte(i)
	}
	t = t.Change(0, func(v *task.View) {
		*v = task.View{DType: v.DType, Scale: v.Scale, Zero: v.Zero, Shape: task.Index{1, len(bytes), 1, 1}, Strides: task.Index{task.C: 1}, Block: 1}
	})
	t.In[0].Data, t.Out.Data = bytes[:], entries[:]
	_ = bindMap(t)(nil, raw.Aligned(lineScratch)) // a Map cannot fail
	return &entries
}

func bindTable(tile task.Task) Call {
	t, entries := tile.Unblocked().Compact(), tile.Op.(task.Table).Entries
	look := byRuns(&t, longest(&t.Out), func(dst []byte, to int, src []byte, from, n int) {
		if to != 1 || from != 1 {
			for i := range n {
				dst[i*to] = entries[src[i*from]]
			}
			return
		}
		dst = dst[:n]
		for i, b := range src[:n] {
			dst[i] = entries[b]
		}
	})
	return func(buffers [][]byte, scratch []byte) error {
		err := look(buffers, scratch)
		cleanPadding(&tile.Out, memory(&tile.Out, buffers))
		return err
	}
}
