package formats

import (
	"fmt"
	"math"
	"strings"

	"github.com/layoutopt/layoutopt/internal/base/panics"
)

// DType is an element type. The zero value is Float32.
type DType uint8

// The element types.
const (
	Float32 DType = iota
	Float16
	Int8
	Uint8
	Int32
	Int64
	Bool
	// BFloat16 is the upper half of a float32. Only a plan has it, as the way to store a float32 value.
	BFloat16
)

var dtypes = [...]struct {
	name      string
	size      int
	low, high float64
}{
	Float32: {"float32", 4, math.Inf(-1), math.Inf(1)},
	Float16: {"float16", 2, math.Inf(-1), math.Inf(1)},
	Int8:    {"int8", 1, math.MinInt8, math.MaxInt8},
	Uint8:   {"uint8", 1, 0, math.MaxUint8},
	Int32:   {"int32", 4, math.MinInt32, math.MaxInt32},
	Int64:   {"int64", 8, math.MinInt64, math.MaxInt64},
	Bool:    {"bool", 1, 0, 1},

	BFloat16: {"bfloat16", 2, math.Inf(-1), math.Inf(1)},
}

// ParseDType returns the element type of that name, in any letter case.
func ParseDType(name string) (_ DType, err error) {
	defer panics.Catch(&err)
	var known []string
	for d, info := range dtypes {
		if strings.EqualFold(name, info.name) {
			return DType(d), nil
		}
		known = append(known, info.name)
	}
	return 0, fmt.Errorf("unknown element type %q: want one of %s", name, strings.Join(known, ", "))
}

// Valid reports whether d is one of the element types. Size and Range panic if it is not.
func (d DType) Valid() bool { return int(d) < len(dtypes) }

// String returns the name that ParseDType takes.
func (d DType) String() string {
	if d == TF32 {
		return "tf32"
	}
	if !d.Valid() {
		return fmt.Sprintf("DType(%d)", uint8(d))
	}
	return dtypes[d].name
}

// Size returns the bytes in one element.
func (d DType) Size() int { return dtypes[d].size }

// Range returns the least and the greatest value of the type.
func (d DType) Range() (low, high float64) { return dtypes[d].low, dtypes[d].high }

// IsFloat reports whether d is Float32, Float16 or BFloat16.
func (d DType) IsFloat() bool { return d == Float32 || d == Float16 || d == BFloat16 }

// IsByte reports whether d is Int8 or Uint8, the types of quantized activations.
func (d DType) IsByte() bool { return d == Int8 || d == Uint8 }

// MarshalText implements encoding.TextMarshaler.
func (d DType) MarshalText() (_ []byte, err error) {
	defer panics.Catch(&err)
	return []byte(d.String()), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *DType) UnmarshalText(text []byte) (err error) {
	defer panics.Catch(&err)
	*d, err = ParseDType(string(text))
	return err
}
