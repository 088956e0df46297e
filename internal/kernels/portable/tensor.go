package portable

import (
	"math"

	"github.com/x448/float16"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels"
	"github.com/layoutopt/layoutopt/internal/raw"
)

// number is what sums are taken in.
type number interface{ float32 | int32 }

// memory returns v's bytes, from its first element on.
func memory(v *kernels.View, buffers [][]byte) []byte {
	if v.Data != nil {
		return v.Data[v.Offset:]
	}
	return buffers[v.Buffer][v.Offset:]
}

// position returns how many elements an index lies beyond the first.
func position(v *kernels.View, at kernels.Index) int {
	return at[kernels.N]*v.Strides[kernels.N] + v.Along(kernels.C, at[kernels.C]) + at[kernels.H]*v.Strides[kernels.H] + at[kernels.W]*v.Strides[kernels.W]
}

// run returns how many of n elements from an index on lie evenly along an axis, and how far apart.
func run(v *kernels.View, at kernels.Index, axis, n int) (count, stride int) {
	if axis == kernels.C && v.Block > 1 {
		return min(n, v.Block-at[axis]%v.Block), 1
	}
	return n, v.Strides[axis]
}

// read fills dst with the elements along an axis from an index on, less their zero point.
func read[T number](dst []T, v *kernels.View, data []byte, at kernels.Index, axis int) {
	for len(dst) > 0 {
		count, stride := run(v, at, axis, len(dst))
		readStrided(dst[:count], v, data, position(v, at), stride)
		dst, at[axis] = dst[count:], at[axis]+count
	}
}

func readStrided[T number](dst []T, v *kernels.View, data []byte, first, stride int) {
	switch v.DType {
	case formats.Float32:
		convert(dst, raw.Slice[float32](data)[first:], stride, 0)
	case formats.Uint8:
		convert(dst, data[first:], stride, T(v.Zero))
	case formats.Int8:
		convert(dst, raw.Slice[int8](data)[first:], stride, T(v.Zero))
	default:
		halves := raw.Slice[float16.Float16](data)[first:]
		for i := range dst {
			dst[i] = T(halves[i*stride].Float32())
		}
	}
}

func convert[T number, S float32 | uint8 | int8](dst []T, src []S, stride int, zero T) {
	for i := range dst {
		dst[i] = T(src[i*stride]) - zero
	}
}

// readReals is read with the scale applied, and with zeros beyond the last channel.
func readReals(dst []float32, v *kernels.View, data []byte, at kernels.Index, axis int) {
	present := len(dst)
	if left := max(v.Shape[kernels.C]-at[kernels.C], 0); axis == kernels.C || left == 0 {
		present = min(present, left)
	}
	read(dst[:present], v, data, at, axis)
	clear(dst[present:])
	scale(dst, v.Scale)
}

// scale multiplies by a factor, unless that is 0.
func scale(values []float32, factor float32) {
	if factor != 0 {
		for i := range values {
			values[i] *= factor
		}
	}
}

// write stores values along an axis from an index on.
func write(v *kernels.View, data []byte, at kernels.Index, axis int, values []float32) {
	for len(values) > 0 {
		count, stride := run(v, at, axis, len(values))
		first := position(v, at)
		switch v.DType {
		case formats.Float32:
			dst := raw.Slice[float32](data)[first:]
			for i, value := range values[:count] {
				dst[i*stride] = value
			}
		case formats.Float16:
			dst := raw.Slice[float16.Float16](data)[first:]
			for i, value := range values[:count] {
				dst[i*stride] = float16.Fromfloat32(value)
			}
		default:
			quantize(data[first:], stride, values[:count], v)
		}
		values, at[axis] = values[count:], at[axis]+count
	}
}

func quantize(dst []byte, stride int, values []float32, v *kernels.View) {
	levels := v.Levels()
	low, high := float32(levels.From), float32(levels.To-1)
	for i, value := range values {
		if !(value > low) {
			value = low
		} else if value > high {
			value = high
		}
		dst[i*stride] = byte(int32(math.RoundToEven(float64(value))) + v.Zero)
	}
}

// cleanPadding fills the lanes beyond v's last channel.
func cleanPadding(v *kernels.View, data []byte) {
	lanes, size := v.Padded()-v.Shape[kernels.C], v.DType.Size()
	if lanes == 0 {
		return
	}
	last := kernels.Whole(v.Shape).With(kernels.C, kernels.Span{From: v.Shape[kernels.C], To: v.Shape[kernels.C] + 1})
	lines(last, kernels.C, 1, func(at kernels.Index, _ int) {
		first := position(v, at)
		clear(data[first*size:][:lanes*size])
		for i := 0; i < lanes && v.Zero != 0; i++ {
			raw.Set(v.DType, data, first+i, float64(v.Zero))
		}
	})
}

// lines calls f for each run of at most so many elements along an axis of a box.
func lines(b kernels.Box, axis, length int, f func(at kernels.Index, n int)) {
	i, j, k := (axis+1)%4, (axis+2)%4, (axis+3)%4
	if axis == kernels.C {
		i, j, k = kernels.N, kernels.H, kernels.W
	}
	var at kernels.Index
	for at[i] = b[i].From; at[i] < b[i].To; at[i]++ {
		for at[j] = b[j].From; at[j] < b[j].To; at[j]++ {
			for at[k] = b[k].From; at[k] < b[k].To; at[k]++ {
				for at[axis] = b[axis].From; at[axis] < b[axis].To; at[axis] += length {
					f(at, min(length, b[axis].To-at[axis]))
				}
			}
		}
	}
}

// longest returns an axis that makes long lines: the innermost, unless that is short.
func longest(v *kernels.View) int {
	const long = 16
	best := v.LanesOrder()[kernels.C]
	for axis, extent := range v.Shape {
		if v.Shape[best] < long && extent > v.Shape[best] {
			best = axis
		}
	}
	return best
}
