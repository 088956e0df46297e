package codegen

import (
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/portable"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// A recurrent layer has no routine of its own. A step is the routines of a 1x1 convolution and of
// a few maps, on a workspace in the scratch, so their calls are the same for every step:
//
//	for each step
//		Go code stores the last step's state, and loads this one's input
//		products = weights * state   // a GEMM, with a pixel for each sequence
//		for each gate: activate, and combine with the state
//	Go code stores the last state

func init() { register(newRecurrent, "recurrent") }

func newRecurrent(b *Builder, s *stage) func(task.Task) {
	s.limitsOwnCalls = true
	w := task.WorkspaceOf(&s.Task)
	parts := lists.Of(len(s.Step), func(i int) *stage { return b.newStage(&s.Step[i]) })
	return func(tile task.Task) {
		b.allocScratch(w.Bytes())
		exchange, steps, head := portable.Exchange(tile), tile.In[0].Shape[axisC], len(b.calls)
		loop := &callLoop{trips: steps}
		b.calls, b.scratchTop = append(b.calls, call{loop: loop}, call{inGo: &goCall{byTrip: exchange}}), w.Bytes()
		for _, part := range parts {
			b.emitStage(part, part.Task, task.Whole(part.Out.Shape))
		}
		for _, c := range b.calls[head+1:] { // the workspace stays where it is
			loop.calls, loop.steps = loop.calls+1, append(loop.steps, make([]int, len(c.args))...)
		}
		b.scratchTop = 0
		b.callGo(func(buffers [][]byte, memory []byte) error { return exchange(steps, buffers, memory) }, 0)
	}
}
