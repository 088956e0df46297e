package portable

import (
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

func bindCopy(tile task.Task) Call {
	e, sources, axis := newEpilogue(tile), tile.Locate(), longest(&tile.Out)
	size := tile.In[0].DType.Size()
	fill := raw.Aligned(size)
	raw.Set(tile.In[0].DType, fill, 0, tile.Op.(task.Copy).Fill)
	element := func(at task.Index, buffers [][]byte) []byte {
		input, offset := sources.At(at)
		if offset >= 0 {
			return memory(&e.In[input], buffers)[offset*size:][:size]
		}
		return fill
	}
	if !e.Raw() {
		return e.byLines(axis, func(dst []float32, at task.Index, buffers [][]byte, _ []byte) {
			for i := range dst {
				readStrided(dst[i:i+1], &e.In[0], element(at, buffers), 0, 0)
				at[axis]++
			}
			scale(dst, e.In[0].Scale)
		})
	}
	return func(buffers [][]byte, _ []byte) error {
		dst := memory(&e.Out, buffers)
		lines(task.Whole(e.Out.Shape), axis, 1, func(at task.Index, _ int) { copy(dst[e.Out.At(at):], element(at, buffers)) })
		return e.done(buffers)
	}
}
