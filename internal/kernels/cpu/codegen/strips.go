package codegen

import (
	"slices"

	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// relay runs fused stages in turns of a few rows, so that what passes between them stays in the
// cache. Each stage pulls from the one before just the rows that its next turn lacks.
type relay struct {
	*Builder
	chain
	legs []leg
}

// leg is one stage's part in a relay.
type leg struct {
	// box is all that it has to compute, and turn how many rows at a time.
	box  task.Box
	turn int
	// window has the place and strides of the scratch that it writes, and as many rows as that
	// has room for. held is the rows of the output that are there now.
	window task.View
	held   span
}

// emitChain appends the calls for one box of the last stage.
func (b *Builder) emitChain(c chain, box task.Box) {
	if b.scratchTop = 0; len(c) == 1 {
		b.emitStage(c[0], c[0].Task, box)
		return
	}
	r := &relay{Builder: b, chain: c, legs: make([]leg, len(c))}
	for i, need := range c.needs(box) {
		r.legs[i].box = need
	}
	r.pace()
	for i := range r.legs[:len(c)-1] {
		w := &r.legs[i].window
		w.Buffer, w.Offset = scratch, b.borrow(w.Span())
		b.scratchTop += task.RoundUp(w.Span(), raw.CacheLine)
	}
	for _, image := range box[axisN].Chunks(1) {
		for i, need := range c.needs(box.With(axisN, image)) {
			r.legs[i].box, r.legs[i].held = need, span{}
		}
		r.compute(len(c)-1, box[axisH])
	}
}

// pace picks the longest turns whose windows leave room in the second cache for all else.
func (r *relay) pace() {
	last := &r.legs[len(r.legs)-1]
	rows := last.box[axisH].Len()
	const mostTurns = 1 << 12 // for windows that never fit, which every turn moves up
	for turns := 1; ; turns += 1 + turns/8 {
		last.turn = task.CeilDiv(rows, turns)
		if r.sizeWindows() <= r.Caches.L2/2 || turns >= min(rows, mostTurns) || !r.last().Divisible(axisH) {
			return
		}
	}
}

// sizeWindows derives every turn and window from the last turn, and returns their bytes.
func (r *relay) sizeWindows() (bytes int) {
	for i, s := range slices.Backward(r.chain) {
		l := &r.legs[i]
		l.turn = task.RoundUp(max(l.turn, 1), s.grain[axisH])
		for input, v := range s.In {
			if v.LineBuffer == 0 {
				continue
			}
			reach := func(rows int) int { return min(s.Reach(input, rows), v.Shape[axisH]) }
			producer := &r.legs[r.producer(v.LineBuffer)]
			producer.turn = reach(l.turn)
			if reach(l.turn) < v.Shape[axisH] {
				producer.turn = s.Reach(input, 2*l.turn) - s.Reach(input, l.turn)
			}
			producer.window = newWindow(r.chain[r.producer(v.LineBuffer)].Out, reach(l.turn))
			bytes += producer.window.Span()
		}
	}
	return bytes
}

func newWindow(v task.View, rows int) task.View {
	v.Shape[axisN], v.Shape[axisH], v.Strides[axisN] = 1, rows, 0
	if inPlanes(&v) {
		v.Strides[axisC] = task.Unaliased(rows*v.Strides[axisH], v.DType.Size())
	}
	return v
}

// inPlanes reports whether v's rows lie inside its channels.
func inPlanes(v *task.View) bool { return v.Block > 1 || v.Strides[axisC] > v.Strides[axisW] }

// compute appends the calls that make some rows of a stage's output.
func (r *relay) compute(i int, rows span) {
	s, l := r.chain[i], &r.legs[i]
	for _, turn := range rows.Chunks(l.turn) {
		if r.stopped() {
			return
		}
		box := l.box.With(axisH, turn)
		for input, v := range s.In {
			if need := s.Needs(input, box); v.LineBuffer != 0 && need.Shape().Size() > 0 {
				r.supply(r.producer(v.LineBuffer), need[axisH])
			}
		}
		r.emitStage(s, s.Change(0, func(v *task.View) {
			if v.LineBuffer != 0 {
				producer := &r.legs[r.producer(v.LineBuffer)]
				v.Buffer, v.Strides = scratch, producer.window.Strides
				v.Offset = producer.window.Offset - v.At(index{axisH: producer.held.From})
			}
		}), box)
	}
}

// supply makes a stage's window hold some rows: it moves up those that it has, and computes the rest.
func (r *relay) supply(i int, rows span) {
	l := &r.legs[i]
	kept := span{From: rows.From, To: max(min(l.held.To, rows.To), rows.From)}
	if w := l.window; kept.Len() > 0 && rows.From > l.held.From {
		size := w.DType.Size()
		planes, plane, row := 1, w.Strides[axisC]*size, w.Strides[axisH]*size
		if inPlanes(&w) {
			planes = w.Padded() / w.Block
		}
		from, bytes := (rows.From-l.held.From)*row, kept.Len()*row
		r.callGo(func(_ [][]byte, memory []byte) error {
			for i := range planes {
				copy(memory[i*plane:], memory[i*plane+from:][:bytes])
			}
			return nil
		}, w.Offset)
		r.calls[len(r.calls)-1].stage = r.chain[i].number
	}
	l.held = rows
	r.compute(i, span{From: kept.To, To: rows.To})
}
