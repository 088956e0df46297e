// Package formats describes element types and memory layouts as data.
//
// A tensor's logical shape never changes. Its Format says only where each element
// lies, so converting between formats is the identity on values.
package formats

import (
	"fmt"
	"strconv"
	"strings"
)

// Format is the memory order of a rank-4 tensor. Tensors of other ranks are row-major.
//
// A format's name is its definition: the axes N, C, H and W from outermost to innermost,
// then an optional channel block of 2 to 256. With a block b, C stands for ceil(C/b) and
// b channels lie innermost. Format("HWNC16") is therefore as good a format as those declared here.
// The empty Format is NCHW.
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

// Any is not a layout. On a graph's input or output, it leaves the choice to the optimizer.
const Any Format = "any"

const (
	axisLetters = "NCHW"
	maxBlock    = 256
)

// Parse returns the format of that name, in any letter case.
func Parse(name string) (Format, error) {
	if f := Format(strings.ToUpper(name)); f != "" && f.Valid() {
		return f, nil
	}
	return "", fmt.Errorf("unknown format %q: want N, C, H and W in memory order and an optional channel block, as in NHWC or NCHW8", name)
}

// Valid reports whether f defines a layout. Unlike Parse it wants capitals, and accepts the empty Format.
func (f Format) Valid() bool {
	_, _, ok := f.definition()
	return ok
}

// Block returns the number of channels that lie together innermost, 1 if f is not blocked.
func (f Format) Block() int {
	_, block, _ := f.definition()
	return block
}

// For returns the format that a tensor of that shape has when f is asked for:
// f at rank 4, and NCHW, which stands for row-major, at any other.
func (f Format) For(shape Shape) Format {
	if len(shape) != 4 || f == "" {
		return NCHW
	}
	return f
}

// definition reads the name. An invalid one gives NCHW's definition, and false.
func (f Format) definition() (order [4]int, block int, ok bool) {
	plain := [4]int{N, C, H, W}
	if len(f) < len(order) {
		return plain, 1, f == ""
	}
	seen := 0
	for i := range order {
		if order[i] = strings.IndexByte(axisLetters, f[i]); order[i] >= 0 {
			seen |= 1 << order[i]
		}
	}
	block = 1
	if digits := string(f[len(order):]); digits != "" {
		block, _ = strconv.Atoi(digits)
		if digits[0] < '1' || block < 2 || block > maxBlock {
			return plain, 1, false
		}
	}
	if seen != 1<<len(order)-1 {
		return plain, 1, false
	}
	return order, block, true
}

// OprFormat is the format that an operator reads and the one it writes. The two also
// settle how its kernel packs weights. A hybrid, whose two differ, does a relayout in passing.
type OprFormat struct {
	In, Out Format
}

// Plain returns the OprFormat that reads and writes f.
func Plain(f Format) OprFormat { return OprFormat{f, f} }

// ParseOprFormat reads a format's name, or a hybrid's as in NCHW>NCHW8.
func ParseOprFormat(name string) (OprFormat, error) {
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
