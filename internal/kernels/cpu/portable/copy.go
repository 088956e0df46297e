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
	move := bySize(tile.In[0].DType, copyRun[uint8], copyRun[uint16], copyRun[uint32], copyRun[uint64])
	return func(buffers [][]byte, _ []byte) error {
		dst := memory(&e.Out, buffers)
		lines(task.Whole(e.Out.Shape), axis, e.Out.Shape[axis], func(at task.Index, left int) {
			for left > 0 {
				n, step := run(&e.Out, at, axis, left)
				input, first, offsets := sources.Run(at, axis, n)
				var src []byte
				if first >= 0 && e.In[input].Shape.Size() > 0 {
					src = memory(&e.In[input], buffers)[first*size:]
				}
				move(strided{dst[e.Out.At(at):], step}, src, offsets, fill)
				at[axis], left = at[axis]+len(offsets), left-len(offsets)
			}
		})
		return e.done(buffers)
	}
}

// copyRun moves the elements at some offsets. It takes the fill for a negative one, and for all if there is no source.
func copyRun[T raw.Element](out strided, from []byte, offsets []int, fill []byte) {
	dst, step := elementsOf[T](out)
	src, filler := raw.Slice[T](from), raw.Slice[T](fill)[0]
	for i, offset := range offsets {
		if offset >= 0 && from != nil {
			dst[i*step] = src[offset]
		} else {
			dst[i*step] = filler
		}
	}
}
