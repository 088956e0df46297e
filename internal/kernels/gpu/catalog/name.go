// Package catalog names the GPU kernels and says which tasks each can run. The cost models and
// the back ends both go through it, and it links no kernel text.
package catalog

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/layoutopt/layoutopt/formats"
)

// Family is an algorithm.
type Family string

// The families.
const (
	Depthwise Family = "depthwise" // a tile of outputs in each thread's registers
	Conv      Family = "conv"      // a matrix product, tiled through shared memory
	MMA       Family = "mma"       // the same on tensor cores
	Direct    Family = "direct"    // any convolution, one pixel to a thread
	Pool      Family = "pool"
	Resize    Family = "resize"
	Warp      Family = "warp"
	Reduce    Family = "reduce"
	MatMul    Family = "matmul"
	Elemwise  Family = "elemwise"
	Copy      Family = "copy"
	Relayout  Family = "relayout" // a copy, tiled through shared memory
)

// API is the driver interface that a kernel runs under.
type API string

// The interfaces.
const (
	CUDA   API = "cuda"
	OpenCL API = "opencl"
)

// Variant is the end of a name, which picks among a family's algorithms.
type Variant string

// The variants.
const (
	Plain Variant = ""
	Image Variant = "-image" // depthwise weights come through the texture unit
	Dot   Variant = "-dot"   // a row of depthwise taps goes to each dot-product instruction
)

// Knobs divide the work among threads. Of the first four, one that a family does not have is 1.
type Knobs struct {
	// Channels, Columns and Rows are the extents of one thread's outputs: c, w and h in a name.
	// Where any axis will do, Channels counts along the one that lies innermost.
	Channels, Columns, Rows int
	// Slices is the number of threads that share one sum: k in a name.
	Slices int
	// The MMA family's Channels and Columns are the tile of a whole work-group, and its Slices are warps.
	// It alone has these: the bytes of depth in a pipeline stage, the stages, and the warps (d, s and g).
	Depth, Stages, Warps int
	Variant              Variant
}

// Kernel is what a name such as depthwise/f32/cuda/c4w2 says.
type Kernel struct {
	Family Family
	// DType is that of the first input.
	DType formats.DType
	// TF32 says that float32 operands are rounded to TF32. A name then has tf32 for its type.
	TF32 bool
	API  API
	Knobs
}

var dtypeNames = []string{
	formats.Float32: "f32", formats.Float16: "f16", formats.Int8: "i8", formats.Uint8: "u8",
	formats.Int32: "i32", formats.Int64: "i64", formats.Bool: "bool",
}

const tf32Name = "tf32"

// String returns the name that Parse takes.
func (k Kernel) String() string {
	dtype := dtypeNames[k.DType]
	if k.TF32 {
		dtype = tf32Name
	}
	name := fmt.Appendf(make([]byte, 0, 48), "%s/%s/%s/c%d", k.Family, dtype, k.API, k.Channels)
	for i, value := range [...]int{k.Columns, k.Rows, k.Slices, k.Depth, k.Stages, k.Warps} {
		if absent := [...]int{1, 1, 1, 0, 0, 0}[i]; value != absent {
			name = strconv.AppendInt(append(name, "whkdsg"[i]), int64(value), 10)
		}
	}
	return string(append(name, k.Variant...))
}

var grammar = regexp.MustCompile(`^([a-z]+)/(\w+)/(cuda|opencl)/c(\d{1,3})(?:w(\d{1,3}))?(?:h(\d{1,3}))?(?:k(\d{1,3}))?` +
	`(?:d(\d{1,3}))?(?:s(\d{1,3}))?(?:g(\d{1,3}))?(-[a-z]+)?$`)

// Parse reads a name. It says nothing of whether the kernel exists: Fits does.
func Parse(name string) (Kernel, error) {
	parts := grammar.FindStringSubmatch(name)
	if parts == nil || !slices.Contains(dtypeNames, parts[2]) && parts[2] != tf32Name {
		return Kernel{}, fmt.Errorf("%q is not a GPU kernel's name: want family/type/device/knobs, as in depthwise/f32/cuda/c4w2", name)
	}
	knob := func(part, absent int) int {
		if value, err := strconv.Atoi(parts[part]); err == nil {
			return value
		}
		return absent
	}
	k := Kernel{
		Family: Family(parts[1]), DType: formats.Float32, TF32: parts[2] == tf32Name, API: API(parts[3]),
		Knobs: Knobs{knob(4, 1), knob(5, 1), knob(6, 1), knob(7, 1), knob(8, 0), knob(9, 0), knob(10, 0), Variant(parts[11])},
	}
	if !k.TF32 {
		k.DType = formats.DType(slices.Index(dtypeNames, parts[2]))
	}
	return k, nil
}
