package portable

import (
	"math"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// conversion is a task.Cast with its types.
type conversion struct {
	task.Cast
	from, to formats.DType
}

// Cast prepares a task.Cast. It goes through a line of 64-bit words, so that each type needs two loops
// rather than one for every other type.
func Cast(t task.Task) Kernel {
	c := &conversion{t.Op.(task.Cast), t.In[0].DType, t.Out.DType}
	load, store := typed[c.from].load, typed[c.to].store
	switch {
	case c.Bits > 0 && c.to.IsFloat():
		return byElements(roundToBFloat16)
	case c.to == formats.Bool:
		store = storeBools
	}
	k := byElements(func(n int, out strided, in [3]strided, scratch []byte) error {
		for first := 0; first < n; first += lineLength {
			words := raw.Slice[int64](scratch)[:min(lineLength, n-first)]
			load(words, strided{in[0].data[first*in[0].step*c.from.Size():], in[0].step})
			store(c, strided{out.data[first*out.step*c.to.Size():], out.step}, words)
		}
		return nil
	})
	k.Scratch = 8 * lineLength
	return k
}

func wordsAs[W wide](words []int64) []W { return raw.Slice[W](raw.Bytes(words)) }

func loadIntegers[T integer](words []int64, from strided) {
	x, step := elementsOf[T](from)
	for i := range words {
		words[i] = int64(x[i*step])
	}
}

func loadFloats[T float](words []int64, from strided) {
	x, step := elementsOf[T](from)
	for i := range words {
		words[i] = int64(math.Float64bits(float64(x[i*step])))
	}
}

func loadHalves(words []int64, from strided) {
	for i := range words {
		words[i] = int64(math.Float64bits(raw.Get(formats.Float16, from.data, i*from.step)))
	}
}

func storeBools(c *conversion, out strided, words []int64) {
	dst, step := elementsOf[bool](out)
	counted := int64(-1)
	if c.from.IsFloat() {
		counted = math.MaxInt64 // all but the sign
	}
	for i, word := range words {
		dst[i*step] = word&counted != 0
	}
}

func storeFloats[T float](c *conversion, out strided, words []int64) {
	switch {
	case c.from.IsFloat():
		storeRounded[T](out, wordsAs[float64](words))
	case c.from == formats.Uint64:
		storeRounded[T](out, wordsAs[uint64](words))
	default:
		storeRounded[T](out, words)
	}
}

func storeRounded[T float, W wide](out strided, values []W) {
	dst, step := elementsOf[T](out)
	for i, v := range values {
		dst[i*step] = T(v)
	}
}

func storeHalves(c *conversion, out strided, words []int64) {
	storeFloats[float64](c, strided{raw.Bytes(words), 1}, words)
	for i, v := range wordsAs[float64](words) {
		raw.Set(formats.Float16, out.data, i*out.step, v)
	}
}

func storeIntegers[T integer](c *conversion, out strided, words []int64) {
	dst, step := elementsOf[T](out)
	least, greatest := raw.Bounds(c.to)
	spare := uint(64-c.Bits) & 63
	switch {
	case c.Bits > 0 && c.Signed:
		for i, word := range words {
			dst[i*step] = T(word << spare >> spare)
		}
	case c.Bits > 0:
		for i, word := range words {
			dst[i*step] = T(uint64(word) << spare >> spare)
		}
	case c.from.IsFloat():
		low, high := c.to.Range()
		for i, v := range wordsAs[float64](words) {
			whole := T(least) // also for NaN
			if v >= high {
				whole = T(greatest)
			} else if v > low {
				whole = T(v)
			}
			dst[i*step] = whole
		}
	case c.from == formats.Uint64:
		for i, word := range words {
			dst[i*step] = T(min(uint64(word), greatest))
		}
	default:
		most := int64(min(greatest, math.MaxInt64))
		for i, word := range words {
			dst[i*step] = T(min(max(word, least), most))
		}
	}
}

func roundToBFloat16(n int, out strided, in [3]strided, _ []byte) error {
	dst, step := elementsOf[float32](out)
	src, srcStep := elementsOf[float32](in[0])
	for i := range n {
		dst[i*step] = raw.ToBFloat16(src[i*srcStep]).Float32()
	}
	return nil
}
