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

// Weights says how a depthwise kernel reads its weights.
type Weights string

// The ways to read them.
const (
	Buffer Weights = ""
	Image  Weights = "-image" // through the texture unit
	Dot    Weights = "-dot"   // a row of taps to each dot-product instruction
)

// Knobs divide the work among threads. A knob that a family does not have is 1.
type Knobs struct {
	// Channels, Columns and Rows are the extents of one thread's outputs: c, w and h in a name.
	// Where any axis will do, Channels counts along the one that lies innermost.
	Channels, Columns, Rows int
	// Slices is the number of threads that share one sum: k in a name.
	Slices  int
	Weights Weights
}

// Kernel is what a name such as depthwise/f32/cuda/c4w2 says.
type Kernel struct {
	Family Family
	// DType is that of the first input.
	DType formats.DType
	API   API
	Knobs
}

var dtypeNames = []string{
	formats.Float32: "f32", formats.Float16: "f16", formats.Int8: "i8", formats.Uint8: "u8",
	formats.Int32: "i32", formats.Int64: "i64", formats.Bool: "bool",
}

// String returns the name that Parse takes.
func (k Kernel) String() string {
	name := fmt.Appendf(make([]byte, 0, 48), "%s/%s/%s/c%d", k.Family, dtypeNames[k.DType], k.API, k.Channels)
	for i, value := range [...]int{k.Columns, k.Rows, k.Slices} {
		if value != 1 {
			name = strconv.AppendInt(append(name, "whk"[i]), int64(value), 10)
		}
	}
	return string(append(name, k.Weights...))
}

var grammar = regexp.MustCompile(`^([a-z]+)/(\w+)/(cuda|opencl)/c(\d{1,3})(?:w(\d{1,3}))?(?:h(\d{1,3}))?(?:k(\d{1,3}))?(-image|-dot)?$`)

// Parse reads a name. It says nothing of whether the kernel exists: Fits does.
func Parse(name string) (Kernel, error) {
	parts := grammar.FindStringSubmatch(name)
	if parts == nil || !slices.Contains(dtypeNames, parts[2]) {
		return Kernel{}, fmt.Errorf("%q is not a GPU kernel's name: want family/type/device/knobs, as in depthwise/f32/cuda/c4w2", name)
	}
	knob := func(digits string) int {
		if value, err := strconv.Atoi(digits); err == nil {
			return value
		}
		return 1
	}
	return Kernel{
		Family: Family(parts[1]), DType: formats.DType(slices.Index(dtypeNames, parts[2])), API: API(parts[3]),
		Knobs: Knobs{knob(parts[4]), knob(parts[5]), knob(parts[6]), knob(parts[7]), Weights(parts[8])},
	}, nil
}
