package portable

import (
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// TopK prepares a task.TopK. It keeps the best K so far in a heap with the worst on top, so most
// elements cost one comparison. Elements are compared by keys: integers in the same order.
func TopK(t task.Task) Kernel {
	d := t.In[0].DType
	load := typed[d].load
	flip, k := int64(0), t.Out.Shape[task.H]
	if t.Op.(task.TopK).Smallest {
		flip = -1
	}
	return Kernel{Scratch: 8 * (lineLength + 2*k), Bind: func(tile task.Task) Call {
		in, out := &tile.In[0], &tile.Out
		return func(buffers [][]byte, scratch []byte) error {
			words := raw.Slice[int64](scratch)
			line, h := words[:lineLength], heap{words[lineLength:][:k], words[lineLength+k:][:k]}
			lines(task.Whole(out.Shape), task.H, k, func(at task.Index, _ int) {
				for first, extent := 0, in.Shape[task.H]; first < extent; first += lineLength {
					at[task.H] = first
					part := line[:min(lineLength, extent-first)]
					load(part, strided{memory(in, buffers)[in.At(at):], in.Strides[task.H]})
					toKeys(part, d)
					h.offer(part, flip, first)
				}
				at[task.H] = 0
				h.drain(raw.Slice[int64](memory(out, buffers))[position(out, at):], out.Strides[task.H])
			})
			return nil
		}
	}}
}

// toKeys turns the words that elements were loaded as into keys. The two zeros are equal, and NaN is the greatest.
func toKeys(words []int64, d formats.DType) {
	const infinity = 0x7ff << 52
	switch {
	case d == formats.Uint64:
		for i := range words {
			words[i] ^= math.MinInt64
		}
	case d.IsFloat():
		for i, word := range words {
			magnitude, sign := word&math.MaxInt64, word>>63
			words[i] = (magnitude ^ sign) - sign
			if magnitude > infinity {
				words[i] = math.MaxInt64
			}
		}
	}
}

// heap holds keys and their indices, with the worst first: the least key, and of those the last index.
type heap struct{ keys, indices []int64 }

// offer takes the keys of the elements from first on, with their bits flipped.
func (h heap) offer(keys []int64, flip int64, first int) {
	for i, key := range keys {
		key, index := key^flip, first+i
		switch {
		case index < len(h.keys):
			h.keys[index], h.indices[index] = key, int64(index)
			if index+1 == len(h.keys) {
				for parent := index / 2; parent >= 0; parent-- {
					h.sink(parent, len(h.keys))
				}
			}
		case key > h.keys[0]:
			h.keys[0], h.indices[0] = key, int64(index)
			h.sink(0, len(h.keys))
		}
	}
}

func (h heap) worse(i, j int) bool {
	return h.keys[i] < h.keys[j] || h.keys[i] == h.keys[j] && h.indices[i] > h.indices[j]
}

func (h heap) sink(i, size int) {
	for child := 2*i + 1; child < size; i, child = child, 2*child+1 {
		if child+1 < size && h.worse(child+1, child) {
			child++
		}
		if !h.worse(child, i) {
			return
		}
		h.keys[i], h.keys[child], h.indices[i], h.indices[child] = h.keys[child], h.keys[i], h.indices[child], h.indices[i]
	}
}

// drain stores the indices, the best first.
func (h heap) drain(dst []int64, step int) {
	for last := range slices.Backward(h.keys) {
		dst[last*step] = h.indices[0]
		h.keys[0], h.indices[0] = h.keys[last], h.indices[last]
		h.sink(0, last)
	}
}
