package graph

import (
	"fmt"
	"math"
	"strings"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/panics"
)

// Encoding says what number an element stands for. The zero value is plain float32.
// With a Scale, the integer q stands for (q - ZeroPoint) * Scale.
type Encoding struct {
	DType     formats.DType
	Scale     float32
	ZeroPoint int32
}

// IsQuantized reports whether e has a scale.
func (e Encoding) IsQuantized() bool { return e.Scale != 0 }

// Validate refuses an unknown element type, and a scale or zero point that it cannot have.
func (e Encoding) Validate() (err error) {
	defer panics.Catch(&err)
	if !e.DType.Valid() {
		return fmt.Errorf("unknown element type %v", e.DType)
	}
	low, high := e.DType.Range()
	switch {
	case !e.IsQuantized() && e.ZeroPoint != 0:
		return fmt.Errorf("zero point %d comes without a scale", e.ZeroPoint)
	case !e.IsQuantized():
		return nil
	case !e.DType.IsByte() && e.DType != formats.Int32:
		return fmt.Errorf("%v cannot have a scale: only int8, uint8 and int32 can", e.DType)
	case !(e.Scale > 0) || e.Scale > math.MaxFloat32:
		return fmt.Errorf("scale %v is not a positive number", e.Scale)
	case float64(e.ZeroPoint) < low || float64(e.ZeroPoint) > high:
		return fmt.Errorf("zero point %d is outside the range of %v", e.ZeroPoint, e.DType)
	}
	return nil
}

// String returns the element type, with its scale and zero point if it has them.
func (e Encoding) String() string {
	if e.IsQuantized() {
		return fmt.Sprintf("%v(%v, %d)", e.DType, e.Scale, e.ZeroPoint)
	}
	return e.DType.String()
}

// Type is all that is known of a tensor before a run.
type Type struct {
	Encoding
	Shape  formats.Shape
	Format formats.Format
	// Dynamic says that the shape depends on values, and is known only after a run. Shape then holds
	// what can be said beforehand, with 0 for an open extent. A tensor's type is never dynamic.
	Dynamic bool
}

// Float32 returns the type of a row-major float32 tensor.
func Float32(shape ...int) Type { return Type{Shape: shape, Format: formats.NCHW} }

// In returns t in another format. A format of another rank leaves it row-major.
func (t Type) In(f formats.Format) Type {
	t.Format = f.For(t.Shape)
	return t
}

// Reshaped returns a row-major type of t's encoding and another shape.
func (t Type) Reshaped(shape ...int) Type {
	return Type{Encoding: t.Encoding, Shape: shape, Format: formats.NCHW}
}

// Layout returns the index map of a dense tensor of this type.
func (t Type) Layout() formats.Layout { return t.Format.Layout(t.Shape) }

// Bytes returns the size of a buffer that holds the tensor, padding lanes included.
func (t Type) Bytes() int {
	l := t.Layout()
	return l.Span() * t.DType.Size()
}

// Equal reports whether both types have the same encoding, shape and format.
func (t Type) Equal(other Type) bool {
	return t.Encoding == other.Encoding && t.Dynamic == other.Dynamic && t.Shape.Equal(other.Shape) && t.Format.For(t.Shape) == other.Format.For(other.Shape)
}

// Validate refuses a type whose encoding, shape or format is not valid.
func (t Type) Validate() (err error) {
	defer panics.Catch(&err)
	if err := t.Encoding.Validate(); err != nil {
		return err
	}
	if !t.Format.Valid() {
		return fmt.Errorf("unknown format %q", t.Format)
	}
	if err := t.Shape.Validate(); err != nil || t.Format.IsBasic() {
		return err
	}
	if t.Format.Padded(t.Shape).Validate() != nil {
		return fmt.Errorf("shape %v is too large in %s", t.Shape, t.Format)
	}
	return nil
}

// String returns the type as in "float32 1x3x224x224 NHWC". NCHW goes unsaid, and an open extent is a question mark.
func (t Type) String() string {
	extents := strings.Split(t.Shape.String(), "x")
	for axis, extent := range t.Shape {
		if t.Dynamic && extent == 0 {
			extents[axis] = "?"
		}
	}
	text := fmt.Sprintf("%v %s", t.Encoding, strings.Join(extents, "x"))
	f := t.Format.For(t.Shape)
	if f != formats.NCHW {
		text += " " + string(f)
	}
	return text
}
