// Package catalog is the catalogue of CPU kernels: which can run a task, with which knobs,
// in which stages, and at what count of instructions. It is pure data, and links no kernel.
package catalog

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Version changes whenever kernels change enough to make measured times stale.
const Version = 1

// Family is an algorithm.
type Family string

// The families.
const (
	Pointwise Family = "pointwise"
	Direct    Family = "direct"
	Backward  Family = "backward"
	Winograd2 Family = "winograd2" // F(2x2, 3x3)
	Winograd4 Family = "winograd4" // F(4x4, 3x3)
	Depthwise Family = "depthwise"
	Pool      Family = "pool"
	Map       Family = "map"
	Relayout  Family = "relayout"
	Gather    Family = "gather"
	Table     Family = "table"
	Pack      Family = "pack"
	Resample  Family = "resample"
	Reduce    Family = "reduce"
	MatMul    Family = "matmul"
)

// Knobs tune a generator. Those that it lacks are zero.
type Knobs struct {
	// Vectors is the vectors of channels in a tile or, for a sliding window, in a pass over the plane.
	Vectors int
	// Columns is the output pixels in a tile.
	Columns int
	// Chunk is the pixels, or Winograd tiles, that pass through all the weights together.
	Chunk int
	// Looped leaves the loop over a window's width rolled up.
	Looped bool
}

// Choice is a kernel with its knobs.
type Choice struct {
	Family Family
	ISA    asm.ISA
	Knobs
}

// Name returns the choice as a plan shows it: family, element type, instruction set and knobs,
// as in depthwise/f32/avx2/c1w12.
func (c Choice) Name(t *task.Task) string {
	dtype := t.In[0].DType.String()
	if digits := strings.IndexAny(dtype, "123456789"); digits > 0 {
		dtype = dtype[:1] + dtype[digits:]
	}
	name := []byte(string(c.Family) + "/" + dtype + "/" + string(c.ISA) + "/")
	for i, knob := range []int{c.Vectors, c.Columns, c.Chunk} {
		if knob > 0 {
			name = strconv.AppendInt(append(name, "cwp"[i]), int64(knob), 10)
		}
	}
	if c.Looped {
		name = append(name, 'l')
	}
	return strings.TrimSuffix(string(name), "/")
}

var grammar = regexp.MustCompile(`^([a-z0-9]+)/[a-z0-9]+/([a-z0-9]+)(?:/(?:c(\d{1,9}))?(?:w(\d{1,9}))?(?:p(\d{1,9}))?(l)?)?$`)

// Parse reads a kernel's name. Whether it fits a task is for Pipeline.Append to say.
func Parse(name string) (Choice, error) {
	m := grammar.FindStringSubmatch(name)
	if m == nil || asm.ISA(m[2]).Family() == "" {
		return Choice{}, fmt.Errorf("unknown kernel %q", name)
	}
	knob := func(digits string) int {
		n, _ := strconv.Atoi(digits) // none means zero
		return n
	}
	return Choice{Family(m[1]), asm.ISA(m[2]), Knobs{knob(m[3]), knob(m[4]), knob(m[5]), m[6] != ""}}, nil
}

// familyOf returns the plainest algorithm for a task.
func familyOf(t *task.Task) Family {
	switch op := t.Op.(type) {
	case task.Conv:
		switch {
		case op.Channelwise() || op.Groups > 1 && op.Groups == op.Inputs:
			return Depthwise
		case op.Window[0].Transposed:
			return Backward
		case op.Taps() == 1:
			return Pointwise
		}
		return Direct
	case task.Map:
		if t.Raw() {
			return Relayout
		}
		return Map
	case task.Pool:
		return Pool
	case task.Copy:
		return Gather
	case task.Table:
		return Table
	case task.Pack:
		return Pack
	case task.Resize, task.Warp:
		return Resample
	case task.Reduce:
		return Reduce
	default:
		return MatMul
	}
}
