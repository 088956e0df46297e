package raw

import (
	"math"

	"github.com/x448/float16"

	"github.com/layoutopt/layoutopt/formats"
)

// Integer returns element i of data, which holds integers or bools. A uint64 keeps its bits.
func Integer(d formats.DType, data []byte, i int) int64 {
	var v int64
	switch d.Size() {
	case 1:
		v = int64(int8(data[i]))
	case 2:
		v = int64(Slice[int16](data)[i])
	case 4:
		v = int64(Slice[int32](data)[i])
	default:
		return Slice[int64](data)[i]
	}
	if d.IsUnsigned() {
		v &= 1<<(8*d.Size()) - 1
	}
	return v
}

// SetInteger stores as many of the low bits of v as an integer has room for. A bool takes whether v is not 0.
func SetInteger(d formats.DType, data []byte, i int, v int64) {
	if d == formats.Bool && v != 0 {
		v = 1
	}
	switch d.Size() {
	case 1:
		data[i] = byte(v)
	case 2:
		Slice[int16](data)[i] = int16(v)
	case 4:
		Slice[int32](data)[i] = int32(v)
	default:
		Slice[int64](data)[i] = v
	}
}

// Get returns element i of data.
func Get(d formats.DType, data []byte, i int) float64 {
	switch d {
	case formats.Float32:
		return float64(Slice[float32](data)[i])
	case formats.Float64:
		return Slice[float64](data)[i]
	case formats.Float16:
		return float64(Slice[float16.Float16](data)[i].Float32())
	case formats.BFloat16:
		return float64(Slice[BFloat16](data)[i].Float32())
	case formats.Uint64:
		return float64(Slice[uint64](data)[i])
	default:
		return float64(Integer(d, data, i))
	}
}

// Set stores v as element i of data. Integers are truncated and saturated, and take NaN as their least value.
func Set(d formats.DType, data []byte, i int, v float64) {
	switch d {
	case formats.Float32:
		Slice[float32](data)[i] = float32(v)
	case formats.Float64:
		Slice[float64](data)[i] = v
	case formats.Float16:
		Slice[float16.Float16](data)[i] = float16.Fromfloat32(roundToOdd(v))
	case formats.BFloat16:
		Slice[BFloat16](data)[i] = ToBFloat16(roundToOdd(v))
	case formats.Bool:
		Slice[bool](data)[i] = v != 0
	default:
		SetInteger(d, data, i, saturate(d, v))
	}
}

// roundToOdd picks the odd one of the two float32 around v, so that rounding that again rounds v but once.
func roundToOdd(v float64) float32 {
	nearest := float32(v)
	if float64(nearest) == v || math.IsNaN(v) || math.Float32bits(nearest)&1 != 0 {
		return nearest
	}
	return math.Nextafter32(nearest, float32(math.Copysign(math.Inf(1), v-float64(nearest))))
}

// Bounds returns the least and the greatest value of a type of integers or bools.
func Bounds(d formats.DType) (least int64, greatest uint64) {
	switch {
	case d == formats.Bool:
		return 0, 1
	case d.IsUnsigned():
		return 0, math.MaxUint64 >> (64 - 8*d.Size())
	}
	return math.MinInt64 >> (64 - 8*d.Size()), math.MaxInt64 >> (64 - 8*d.Size())
}

func saturate(d formats.DType, v float64) int64 {
	least, greatest := Bounds(d)
	switch {
	case v >= float64(greatest):
		return int64(greatest)
	case v >= 0:
		return int64(uint64(v))
	case v > float64(least):
		return int64(v)
	default:
		return least
	}
}
