// Package catalog names the GPU kernels and says which tasks each can run. The cost models and
// the back ends both go through it, and it links no kernel text.
package catalog

import (
	"fmt"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels/kernelname"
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
	Plain  Variant = ""
	Image  Variant = "-image"  // depthwise weights come through the texture unit
	Dot    Variant = "-dot"    // a row of depthwise taps goes to each dot-product instruction
	Planes Variant = "-planes" // whole depthwise planes pass through shared memory
	Words  Variant = "-words"  // a relayout moves small elements a word at a time
	Fused  Variant = "-fused"  // a depthwise convolution runs inside the kernel of the next node
	Sum    Variant = "-sum"    // a depthwise convolution also runs the reduction that is the next node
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

const tf32Name = "tf32"

// String returns the name that Parse takes.
func (k Kernel) String() string {
	n := kernelname.Name{Family: string(k.Family), Type: kernelname.TypeName(k.DType), ISA: string(k.API), Variant: string(k.Variant)}
	if k.TF32 {
		n.Type = tf32Name
	}
	for i, value := range [...]int{k.Channels, k.Columns, k.Rows, k.Slices, k.Depth, k.Stages, k.Warps} {
		if value != absentKnobs[i] {
			n.Knobs = append(n.Knobs, kernelname.Knob{Letter: knobLetters[i], Value: value})
		}
	}
	return n.String()
}

const (
	knobLetters = "cwhkdsg"
	largestKnob = 999
)

// absentKnobs holds the value of each knob that a name leaves out. Every name has the first.
var absentKnobs = [len(knobLetters)]int{-1, 1, 1, 1, 0, 0, 0}

// Parse reads a name. It says nothing of whether the kernel exists: Fits does.
func Parse(name string) (Kernel, error) {
	n, ok := kernelname.Parse(name, knobLetters)
	var v [len(knobLetters)]int
	for i := range v {
		v[i] = n.Knob(knobLetters[i], absentKnobs[i])
		ok = ok && v[i] >= 0 && v[i] <= largestKnob
	}
	k := Kernel{Family: Family(n.Family), TF32: n.Type == tf32Name, API: API(n.ISA), Knobs: Knobs{v[0], v[1], v[2], v[3], v[4], v[5], v[6], Variant(n.Variant)}}
	for !k.TF32 && k.DType.Valid() && kernelname.TypeName(k.DType) != n.Type {
		k.DType++
	}
	if !ok || !k.DType.Valid() || k.API != CUDA && k.API != OpenCL {
		return Kernel{}, fmt.Errorf("%q is not a GPU kernel's name: want family/type/device/knobs, as in depthwise/f32/cuda/c4w2", name)
	}
	return k, nil
}
