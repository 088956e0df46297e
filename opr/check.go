package opr

import (
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/suggest"
	"github.com/layoutopt/layoutopt/internal/extent"
)

// maxAttribute bounds a stride, pad or the like, so that no product of two overflows.
const maxAttribute = 1 << 24

func wantInputs(in []graph.Type, n int) error {
	if len(in) != n {
		return fmt.Errorf("it has %d inputs, want %d", len(in), n)
	}
	return nil
}

// wantInputsAndAxis checks that there are n inputs, and that the first has that axis.
func wantInputsAndAxis(in []graph.Type, n, axis int) error {
	if len(in) != n {
		return wantInputs(in, n)
	}
	return wantAxes(in[0].Shape, axis)
}

// wantImage checks that the first input has four axes of real numbers.
func wantImage(in []graph.Type) error {
	if len(in) == 0 {
		return wantInputs(in, 1)
	}
	if len(in[0].Shape) != 4 {
		return fmt.Errorf("the input is %v, want the four axes N, C, H and W", in[0].Shape)
	}
	return wantReal(in[0])
}

// wantImageOrVolume is wantImage for an operator that takes five axes too.
func wantImageOrVolume(in []graph.Type) error {
	if len(in) > 0 && len(in[0].Shape) == 5 {
		return wantReal(in[0])
	}
	return wantImage(in)
}

func wantReal(t graph.Type) error {
	if !t.DType.InFloat32() && !isQuantizedByte(t) {
		return fmt.Errorf("an input is %v, want floats of up to 32 bits, or int8 or uint8 with a scale", t.Encoding)
	}
	return nil
}

func wantFloat(t graph.Type) error {
	if !t.DType.InFloat32() {
		return fmt.Errorf("an input is %v, want floats of up to 32 bits", t.Encoding)
	}
	return nil
}

func wantFullFloat(t graph.Type) error {
	if t.DType != formats.Float32 && t.DType != formats.Float64 {
		return fmt.Errorf("the input is %v, want float32 or float64", t.Encoding)
	}
	return nil
}

// wantAxes checks that axes are distinct axes of shape.
func wantAxes(shape formats.Shape, axes ...int) error {
	for i, axis := range axes {
		if axis < 0 || axis >= len(shape) {
			return fmt.Errorf("shape %v has no axis %d", shape, axis)
		}
		if slices.Contains(axes[:i], axis) {
			return fmt.Errorf("axis %d is listed twice", axis)
		}
	}
	return nil
}

func wantPerAxis[T int | float32](what string, values []T, shape formats.Shape) error {
	if len(values) != len(shape) {
		return fmt.Errorf("%s %v has %d entries, want one for each axis of %v", what, values, len(values), shape)
	}
	return nil
}

func wantAtLeast(what string, least int, values ...int) error {
	for _, v := range values {
		if v < least || v > maxAttribute && !extent.IsOpen(v) {
			return fmt.Errorf("%s %d is outside the range %d to %d", what, v, least, maxAttribute)
		}
	}
	return nil
}

func wantOneOf[S ~string](what string, name S, known ...S) error {
	if !slices.Contains(known, name) {
		return suggest.Unknown(what, name, known)
	}
	return nil
}

// wantStored checks a tensor that an operator holds.
func wantStored(what string, t *graph.Tensor, dtypes ...formats.DType) error {
	if t == nil {
		return fmt.Errorf("the %s is missing", what)
	}
	if err := t.Validate(); err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	if t.Format.For(t.Shape) != formats.NCHW {
		return fmt.Errorf("the %s is in %s, want row-major", what, t.Format)
	}
	if len(dtypes) > 0 && !slices.Contains(dtypes, t.DType) {
		return fmt.Errorf("the %s is %v, want %v", what, t.DType, dtypes[0])
	}
	return nil
}

// broadcast returns the shape that both stretch to, by NumPy's rule.
func broadcast(a, b formats.Shape) (formats.Shape, error) {
	if len(a) < len(b) {
		a, b = b, a
	}
	out := slices.Clone(a)
	for i, e := range b {
		at := &out[len(a)-len(b)+i]
		switch {
		case *at == 1:
			*at = e
		case e != 1 && e != *at:
			return nil, fmt.Errorf("shapes %v and %v do not broadcast", a, b)
		}
	}
	return out, nil
}

// one returns the types of an operator with one output.
func one(e graph.Encoding, shape formats.Shape) ([]graph.Type, error) {
	return []graph.Type{{Encoding: e, Shape: shape, Format: formats.NCHW}}, nil
}

// resampled returns the output of an operator that keeps its input's encoding unless asked for another.
func resampled(in, asked graph.Encoding, shape formats.Shape) ([]graph.Type, error) {
	switch {
	case asked == graph.Encoding{}:
		return one(in, shape)
	case !in.IsQuantized() || !asked.IsQuantized() || !asked.DType.IsByte():
		return nil, fmt.Errorf("it cannot turn %v into %v", in, asked)
	}
	return one(asked, shape)
}
