package portable

import (
	"math"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Cast prepares a task.Cast.
func Cast(t task.Task) Kernel {
	op, from, to := t.Op.(task.Cast), t.In[0].DType, t.Out.DType
	switch {
	case op.Bits > 0 && to.IsFloat():
		return byElements(roundToBFloat16)
	case from == formats.Float16 || to == formats.Float16:
		return byElements(func(n int, out strided, in [3]strided) error {
			for i := range n {
				raw.Set(to, out.data, i*out.step, raw.Get(from, in[0].data, i*in[0].step))
			}
			return nil
		})
	}
	return byElements(byType(from, castFrom[int8], castFrom[uint8], castFrom[int32], castFrom[int64], castFrom[float32])(op, from, to))
}

func castFrom[S numeric](op task.Cast, from, to formats.DType) loop {
	switch to {
	case formats.Bool:
		return func(n int, out strided, in [3]strided) error {
			dst, step := elementsOf[bool](out)
			src, srcStep := elementsOf[S](in[0])
			for i := range n {
				dst[i*step] = src[i*srcStep] != 0
			}
			return nil
		}
	case formats.Float32:
		return func(n int, out strided, in [3]strided) error {
			dst, step := elementsOf[float32](out)
			src, srcStep := elementsOf[S](in[0])
			for i := range n {
				dst[i*step] = float32(src[i*srcStep])
			}
			return nil
		}
	}
	return byType(to, castTo[S, int8], castTo[S, uint8], castTo[S, int32], castTo[S, int64])(op, from, to)
}

func castTo[S numeric, D integer](op task.Cast, from, to formats.DType) loop {
	low, high := to.Range()
	least, greatest := int64(low), int64(math.MaxInt64)
	if to != formats.Int64 {
		greatest = int64(high)
	}
	return func(n int, out strided, in [3]strided) error {
		dst, step := elementsOf[D](out)
		src, srcStep := elementsOf[S](in[0])
		switch spare := uint(64-op.Bits) & 63; {
		case op.Bits > 0 && op.Signed:
			for i := range n {
				dst[i*step] = D(int64(src[i*srcStep]) << spare >> spare)
			}
		case op.Bits > 0:
			for i := range n {
				dst[i*step] = D(uint64(src[i*srcStep]) << spare >> spare)
			}
		case !from.IsFloat():
			for i := range n {
				dst[i*step] = D(min(max(int64(src[i*srcStep]), least), greatest))
			}
		default:
			for i := range n {
				whole := least // also for NaN
				if v := float64(src[i*srcStep]); v >= high {
					whole = greatest
				} else if v > low {
					whole = int64(v)
				}
				dst[i*step] = D(whole)
			}
		}
		return nil
	}
}

func roundToBFloat16(n int, out strided, in [3]strided) error {
	dst, step := elementsOf[float32](out)
	src, srcStep := elementsOf[float32](in[0])
	for i := range n {
		dst[i*step] = raw.ToBFloat16(src[i*srcStep]).Float32()
	}
	return nil
}
