// Package formats describes element types and memory layouts as data.
//
// A tensor's logical shape never changes. Its Format says only where each element
// lies, so converting between formats is the identity on values.
package formats

import (
	"fmt"
	"slices"
	"strings"

	"github.com/layoutopt/layoutopt/internal/base/panics"
)

// Format is the memory order of tensors of one rank: 3, 4 or 5. Tensors of other ranks are row-major.
//
// A format's name is its definition, in three parts:
//
//   - The axes, from outermost to innermost. Those of an activation are NCW, NCHW or NCDHW, and
//     those of a weight OIW, OIHW or OIDHW.
//   - Blocks, which lie within all of those, from outermost to innermost. Each is a size of 2 to 256
//     and its axis in lower case, as in NCHW8h8w32c or OIHW4i16o4i. An axis is padded to whole
//     blocks. NCHW4 is short for NCHW4c.
//   - After _pad, further axes that are padded to a multiple, as in NCHW_pad8h64w.
//
// Format("HWNC16") is therefore as good a format as those declared here. The empty Format is NCHW.
type Format string

// The formats that the built-in targets use.
const (
	NCHW   Format = "NCHW"
	NHWC   Format = "NHWC"
	NCHW4  Format = "NCHW4"
	NCHW8  Format = "NCHW8"
	NCHW16 Format = "NCHW16"
	NCHW32 Format = "NCHW32"
	NCHW64 Format = "NCHW64"
	CHWN4  Format = "CHWN4"
)

// The formats of volumes that the built-in targets use, beside row-major.
const (
	NDHWC   Format = "NDHWC"
	NCDHW4  Format = "NCDHW4c"
	NCDHW8  Format = "NCDHW8c"
	NCDHW16 Format = "NCDHW16c"
)

// Any is not a layout. On a graph's input or output, it leaves the choice to the optimizer.
const Any Format = "any"

// Parse returns the format of that name, in any letter case. It returns NCHW4 for NCHW4c.
func Parse(name string) (_ Format, err error) {
	defer panics.Catch(&err)
	axes := len(name) - len(strings.TrimLeftFunc(name, isLetter))
	f := Format(strings.ToUpper(name[:axes]) + strings.ToLower(name[axes:]))
	if d, ok := f.definition(); ok && f != "" {
		return d.usual(f), nil
	}
	return "", fmt.Errorf("unknown format %q: want the axes in memory order and then any blocks, as in NHWC, NCHW8 or NCHW8h8w32c", name)
}

// Valid reports whether f defines a layout. Unlike Parse it minds letter case, and accepts the empty Format.
func (f Format) Valid() bool {
	_, ok := f.definition()
	return ok
}

// Rank returns the rank of the tensors that f applies to.
func (f Format) Rank() int {
	d, _ := f.definition()
	return len(d.letters)
}

// IsWeight reports whether f names the axes of a weight, as OIHW does.
func (f Format) IsWeight() bool {
	d, _ := f.definition()
	return d.letters[0] == 'O'
}

// IsBasic reports whether f is an order of N, C, H and W with at most one block, of channels, and no
// other padding. A [Layout]'s fields describe it in full.
func (f Format) IsBasic() bool {
	d, ok := f.definition()
	return ok && d.isBasic()
}

// IsBasicVolume is IsBasic for an order of N, C, D, H and W. The built-in kernels take only these two kinds.
func (f Format) IsBasicVolume() bool {
	d, ok := f.definition()
	return ok && d.letters == "NCDHW" && d.fitsStrides()
}

// Block returns the number of channels that lie together innermost, 1 if the innermost block is of another axis or there is none.
func (f Format) Block() int {
	d, _ := f.definition()
	return d.channelBlock()
}

// For returns the format that a tensor of that shape has when f is asked for: f in its usual
// spelling if the ranks agree, and otherwise NCHW, which stands for row-major at every rank.
func (f Format) For(shape Shape) Format {
	if f == NCHW || f == "" {
		return NCHW
	}
	d, _ := f.definition()
	if len(shape) != len(d.letters) || f == "NCW" || f == "NCDHW" {
		return NCHW
	}
	return d.usual(f)
}

// Padded returns the extents that a tensor of that shape takes up in f, padding included.
func (f Format) Padded(shape Shape) Shape {
	d, _ := f.For(shape).definition()
	padded := slices.Clone(shape)
	for axis, extent := range shape {
		padded[axis] = d.padded(axis, extent)
	}
	return padded
}

// A Dimension is one axis of a tensor as it lies in memory.
type Dimension struct {
	// Axis is the logical axis that it is, or is a part of.
	Axis, Extent int
}

// Dimensions returns the row-major array that holds a tensor of that shape in f: the format's axes,
// and then its blocks. The parts of one logical axis come most significant first.
func (f Format) Dimensions(shape Shape) []Dimension {
	d, _ := f.For(shape).definition()
	dimensions := make([]Dimension, 0, len(shape)+d.blockCount)
	for i := range shape {
		axis := d.axisAt(i, shape)
		dimensions = append(dimensions, Dimension{axis, d.steps(axis, shape[axis])})
	}
	for _, b := range d.blocks[:d.blockCount] {
		dimensions = append(dimensions, Dimension{int(b.axis), int(b.size)})
	}
	return dimensions
}

// OprFormat is the format that an operator reads and the one it writes.
// A hybrid, whose two differ, does a relayout in passing.
type OprFormat struct {
	In, Out Format
}

// Plain returns the OprFormat that reads and writes f.
func Plain(f Format) OprFormat { return OprFormat{f, f} }

// ParseOprFormat reads a format's name, or a hybrid's as in NCHW>NCHW8.
func ParseOprFormat(name string) (_ OprFormat, err error) {
	defer panics.Catch(&err)
	first, second, hybrid := strings.Cut(name, ">")
	in, err := Parse(strings.TrimSpace(first))
	if err != nil || !hybrid {
		return Plain(in), err
	}
	out, err := Parse(strings.TrimSpace(second))
	return OprFormat{in, out}, err
}

// IsHybrid reports whether f reads one format and writes another.
func (f OprFormat) IsHybrid() bool { return f.In != f.Out }

// String returns the name that ParseOprFormat takes.
func (f OprFormat) String() string {
	if f.IsHybrid() {
		return string(f.In + ">" + f.Out)
	}
	return string(f.In)
}
