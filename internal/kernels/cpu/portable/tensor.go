package portable

import (
	"math"

	"github.com/x448/float16"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// number is what sums are taken in.
type number interface{ float32 | int32 }

// memory returns v's bytes, from its first element on.
func memory(v *task.View, buffers [][]byte) []byte {
	if v.Data != nil {
		return v.Data[v.Offset:]
	}
	return buffers[v.Buffer][v.Offset:]
}

// position returns how many elements an index lies beyond the first.
func position(v *task.View, at task.Index) int {
	return at[task.N]*v.Strides[task.N] + v.Along(task.C, at[task.C]) + at[task.H]*v.Strides[task.H] + at[task.W]*v.Strides[task.W]
}

// run returns how many of n elements from an index on lie evenly along an axis, and how far apart.
func run(v *task.View, at task.Index, axis, n int) (count, stride int) {
	if axis == task.C && v.Block > 1 {
		return min(n, v.Block-at[axis]%v.Block), 1
	}
	return n, v.Strides[axis]
}

// read fills dst with the elements along an axis from an index on, less their zero point.
func read[T number](dst []T, v *task.View, data []byte, at task.Index, axis int) {
	for len(dst) > 0 {
		count, stride := run(v, at, axis, len(dst))
		readStrided(dst[:count], v, data, position(v, at), stride)
		dst, at[axis] = dst[count:], at[axis]+count
	}
}

func readStrided[T number](dst []T, v *task.View, data []byte, first, stride int) {
	switch v.DType {
	case formats.Float32:
		convert(dst, raw.Slice[float32](data)[first:], stride, 0)
	case formats.Uint8:
		convert(dst, data[first:], stride, T(v.Zero))
	case formats.Int8:
		convert(dst, raw.Slice[int8](data)[first:], stride, T(v.Zero))
	case formats.Float16:
		halves := raw.Slice[float16.Float16](data)[first:]
		for i := range dst {
			dst[i] = T(halves[i*stride].Float32())
		}
	case formats.BFloat16:
		halves := raw.Slice[raw.BFloat16](data)[first:]
		for i := range dst {
			dst[i] = T(halves[i*stride].Float32())
		}
	default:
		panic("no portable kernel reads " + v.DType.String())
	}
}

func convert[T number, S float32 | uint8 | int8](dst []T, src []S, stride int, zero T) {
	for i := range dst {
		dst[i] = T(src[i*stride]) - zero
	}
}

// readReals is read with the scale applied, and with zeros beyond the last channel.
func readReals(dst []float32, v *task.View, data []byte, at task.Index, axis int) {
	present := len(dst)
	left := max(v.Shape[task.C]-at[task.C], 0)
	if axis == task.C || left == 0 {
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
func write(v *task.View, data []byte, at task.Index, axis int, values []float32) {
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
		case formats.BFloat16:
			dst := raw.Slice[raw.BFloat16](data)[first:]
			for i, value := range values[:count] {
				dst[i*stride] = raw.ToBFloat16(value)
			}
		case formats.Int8, formats.Uint8:
			quantize(data[first:], stride, values[:count], v)
		default:
			panic("no portable kernel writes " + v.DType.String())
		}
		values, at[axis] = values[count:], at[axis]+count
	}
}

func quantize(dst []byte, stride int, values []float32, v *task.View) {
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
func cleanPadding(v *task.View, data []byte) {
	lanes, size := v.Padded()-v.Shape[task.C], v.DType.Size()
	if lanes == 0 {
		return
	}
	last := task.Whole(v.Shape).With(task.C, task.Span{From: v.Shape[task.C], To: v.Shape[task.C] + 1})
	lines(last, task.C, 1, func(at task.Index, _ int) {
		first := position(v, at)
		clear(data[first*size:][:lanes*size])
		for i := 0; i < lanes && v.Zero != 0; i++ {
			raw.Set(v.DType, data, first+i, float64(v.Zero))
		}
	})
}

// lines calls f for each run of at most so many elements along an axis of a box.
func lines(b task.Box, axis, length int, f func(at task.Index, n int)) {
	i, j, k := (axis+1)%4, (axis+2)%4, (axis+3)%4
	if axis == task.C {
		i, j, k = task.N, task.H, task.W
	}
	var at task.Index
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
func longest(v *task.View) int {
	const long = 16
	best := v.LanesOrder()[task.C]
	for axis, extent := range v.Shape {
		if v.Shape[best] < long && extent > v.Shape[best] {
			best = axis
		}
	}
	return best
}
