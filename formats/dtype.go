package formats

import (
	"fmt"
	"math"
	"strings"

	"github.com/layoutopt/layoutopt/internal/base/lists"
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
	Float64
	Int16
	Uint16
	Uint32
	Uint64
)

// class says what the bits of an element mean.
type class uint8

const (
	floating class = iota
	signed
	unsigned
	boolean
)

// dtypes describes each element type. Its range, its conversions and its spelling in each kind of
// file follow from its row. The names are those of Go, NumPy and ONNX.
var dtypes = [...]struct {
	name  string
	class class
	size  int
}{
	Bool:     {"bool", boolean, 1},
	Int8:     {"int8", signed, 1},
	Int16:    {"int16", signed, 2},
	Int32:    {"int32", signed, 4},
	Int64:    {"int64", signed, 8},
	Uint8:    {"uint8", unsigned, 1},
	Uint16:   {"uint16", unsigned, 2},
	Uint32:   {"uint32", unsigned, 4},
	Uint64:   {"uint64", unsigned, 8},
	BFloat16: {"bfloat16", floating, 2},
	Float16:  {"float16", floating, 2},
	Float32:  {"float32", floating, 4},
	Float64:  {"float64", floating, 8},
}

// DTypes returns every element type.
func DTypes() []DType {
	return lists.Of(len(dtypes), func(d int) DType { return DType(d) })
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

// Range returns the least and the greatest value of the type. That of a 64-bit integer is rounded up.
func (d DType) Range() (low, high float64) {
	half := float64(uint64(1) << (8*d.Size() - 1))
	switch dtypes[d].class {
	case signed:
		return -half, half - 1
	case unsigned:
		return 0, 2*half - 1
	case boolean:
		return 0, 1
	default:
		return math.Inf(-1), math.Inf(1)
	}
}

func (d DType) is(c class) bool { return d.Valid() && dtypes[d].class == c }

// IsFloat reports whether d is a floating-point type.
func (d DType) IsFloat() bool { return d.is(floating) }

// IsInteger reports whether d is a type of integers, with or without a sign. Bool is not.
func (d DType) IsInteger() bool { return d.is(signed) || d.is(unsigned) }

// IsUnsigned reports whether d is a type of integers with no sign.
func (d DType) IsUnsigned() bool { return d.is(unsigned) }

// InFloat32 reports whether d is float32, or a narrower float, which is computed in float32.
func (d DType) InFloat32() bool { return d.IsFloat() && d.Size() <= 4 }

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
