package codegen

import (
	"slices"

	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Fused stages pass rows to each other through line buffers in scratch, which stay in L2. Each stage
// pulls from the one before just the rows that it lacks. This runs when the program is built:
//
//	compute(stage, rows):
//		for each few of the rows
//			for each input that is a line buffer
//				copy its halo, the rows that are still needed, to its top
//				compute(its producer, the rows that are new)
//			call the stage's routine

// fusedRun is one thread's part of a fused pipeline.
type fusedRun struct {
	*Builder
	pipeline
	stages []fusedStage
}

// fusedStage is one stage of a fusedRun.
type fusedStage struct {
	// box is all that it has to compute, and rowsPerIteration how much at a time.
	box              task.Box
	rowsPerIteration int
	// slices is the most images that it computes at once, for a window that reads a volume.
	slices int
	// buffer has the place and strides of the scratch that it writes, and as many rows as that
	// has room for. held is the rows of the output that are there now.
	buffer task.View
	held   span
}

// emitPipeline appends the calls for one box of the last stage.
func (b *Builder) emitPipeline(c pipeline, box task.Box) {
	b.scratchTop = 0
	if len(c) == 1 {
		b.emitStage(c[0], c[0].Task, box)
		return
	}
	r := &fusedRun{Builder: b, pipeline: c, stages: make([]fusedStage, len(c))}
	for i, need := range c.needs(box) {
		r.stages[i].box = need
	}
	r.chooseRows()
	for i := range r.stages[:len(c)-1] {
		w := &r.stages[i].buffer
		w.Buffer, w.Offset = scratch, b.allocScratch(w.Span())
		b.scratchTop += task.RoundUp(w.Span(), raw.CacheLine)
	}
	for _, image := range box[axisN].Chunks(1) {
		for i, need := range c.needs(box.With(axisN, image)) {
			r.stages[i].box, r.stages[i].held = need, span{}
		}
		r.compute(len(c)-1, box[axisH])
	}
}

// chooseRows picks the longest iterations whose line buffers leave room in L2 for all else.
func (r *fusedRun) chooseRows() {
	last := &r.stages[len(r.stages)-1]
	rows := last.box[axisH].Len()
	last.slices = 1
	const mostIterations = 1 << 12 // for line buffers that never fit, whose halo every iteration copies
	for iterations := 1; ; iterations += 1 + iterations/8 {
		last.rowsPerIteration = task.CeilDiv(rows, iterations)
		if r.sizeLineBuffers() <= r.Caches.L2/2 || iterations >= min(rows, mostIterations) || !r.last().Divisible(axisH) {
			return
		}
	}
}

// sizeLineBuffers derives every stage's rows and line buffer from the last stage's rows, and returns their bytes.
func (r *fusedRun) sizeLineBuffers() (bytes int) {
	for i, s := range slices.Backward(r.pipeline) {
		l := &r.stages[i]
		l.rowsPerIteration = task.RoundUp(max(l.rowsPerIteration, 1), s.alignment[axisH])
		for input, v := range s.In {
			if v.LineBuffer == 0 {
				continue
			}
			reach := func(rows int) int { return min(s.Reach(input, rows), v.Shape[axisH]) }
			producer := &r.stages[r.producer(v.LineBuffer)]
			producer.rowsPerIteration = reach(l.rowsPerIteration)
			if reach(l.rowsPerIteration) < v.Shape[axisH] {
				producer.rowsPerIteration = s.Reach(input, 2*l.rowsPerIteration) - s.Reach(input, l.rowsPerIteration)
			}
			producer.slices = l.slices
			if input == 0 {
				producer.slices = min(s.Depth().Slices(l.slices), v.Shape[axisN])
			}
			producer.buffer = newLineBuffer(r.pipeline[r.producer(v.LineBuffer)].Out, producer.slices, reach(l.rowsPerIteration))
			bytes += producer.buffer.Span()
		}
	}
	return bytes
}

func newLineBuffer(v task.View, slices, rows int) task.View {
	v.Shape[axisN], v.Shape[axisH], v.Strides[axisN] = 1, rows, 0
	if inPlanes(&v) {
		v.Strides[axisC] = task.Unaliased(rows*v.Strides[axisH], v.DType.Size())
	}
	if slices > 1 {
		v.Strides[axisN] = task.Unaliased(v.Span()/v.DType.Size(), v.DType.Size())
		v.Shape[axisN] = slices
	}
	return v
}

// inPlanes reports whether v's rows lie inside its channels.
func inPlanes(v *task.View) bool { return v.Block > 1 || v.Strides[axisC] > v.Strides[axisW] }

// compute appends the calls that make some rows of a stage's output.
func (r *fusedRun) compute(i int, rows span) {
	s, l := r.pipeline[i], &r.stages[i]
	for _, part := range rows.Chunks(l.rowsPerIteration) {
		if r.stopped() {
			return
		}
		box := l.box.With(axisH, part)
		for input, v := range s.In {
			need := s.Needs(input, box)
			if v.LineBuffer != 0 && need.Shape().Size() > 0 {
				r.fill(r.producer(v.LineBuffer), need[axisH])
			}
		}
		r.emitStage(s, s.Change(0, func(v *task.View) {
			if v.LineBuffer != 0 {
				producer := &r.stages[r.producer(v.LineBuffer)]
				v.Buffer, v.Strides = scratch, producer.buffer.Strides
				v.Offset = producer.buffer.Offset - v.At(index{axisN: producer.box[axisN].From, axisH: producer.held.From})
			}
		}), box)
	}
}

// fill makes a stage's line buffer hold some rows: it copies the halo up, and computes the rest.
func (r *fusedRun) fill(i int, rows span) {
	l := &r.stages[i]
	kept := span{From: rows.From, To: max(min(l.held.To, rows.To), rows.From)}
	w := l.buffer
	if kept.Len() > 0 && rows.From > l.held.From {
		size := w.DType.Size()
		planes, plane, row := 1, w.Strides[axisC]*size, w.Strides[axisH]*size
		if inPlanes(&w) {
			planes = w.Padded() / w.Block
		}
		from, bytes := (rows.From-l.held.From)*row, kept.Len()*row
		r.callGo(func(_ [][]byte, memory []byte) error {
			for i := range w.Shape[axisN] * planes {
				top := i/planes*w.Strides[axisN]*size + i%planes*plane
				copy(memory[top:], memory[top+from:][:bytes])
			}
			return nil
		}, w.Offset)
		r.calls[len(r.calls)-1].stage = r.pipeline[i].number
	}
	l.held = rows
	r.compute(i, span{From: kept.To, To: rows.To})
}
