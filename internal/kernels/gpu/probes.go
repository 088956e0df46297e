package gpu

import (
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/base/sample"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// A probe is one known-answer check of an algorithm. Its kernel has no knobs but the variant, and
// is in float32 unless the algorithm has code of its own for the type.
type probe struct {
	algorithm catalog.Algorithm
	catalog.Kernel
	// alongRows picks the second form of a depthwise dot product.
	alongRows bool
}

// probeOf returns the check that covers a kernel on a task, or false if it has run on hardware.
// docs/gpu.md says what has: under CUDA the plain families, but for those that use dp4a or tensor cores.
func probeOf(k catalog.Kernel, t *task.Task) (probe, bool) {
	p := probe{algorithm: k.Algorithm(t), Kernel: catalog.Kernel{Family: k.Family, API: k.API, Knobs: catalog.Knobs{Variant: k.Variant}}}
	switch {
	case k.Variant == catalog.Fused || k.Variant == catalog.Sum && k.Family == catalog.Reduce:
		return p, false // the other half of its pair has the check
	case k.Family == catalog.MMA:
		p.DType, p.TF32 = k.DType, k.TF32
	case k.Variant == catalog.Dot:
		p.DType, p.alongRows = formats.Int8, k.Channels == 1
	case k.Variant == catalog.Words || k.Family == catalog.Conv && k.DType.IsByte():
		p.DType = formats.Int8
	}
	return p, k.API != catalog.CUDA || p.algorithm != catalog.Algorithm(k.Family) || k.Family == catalog.MMA || p.DType.IsByte()
}

// kernel returns the probe's kernel with so many channels, columns and rows to a thread.
func (p probe) kernel(channels, columns, rows int) catalog.Kernel {
	k := p.Kernel
	k.Knobs = catalog.Knobs{Channels: channels, Columns: columns, Rows: rows, Slices: 1, Variant: p.Variant}
	if k.Family == catalog.MMA {
		k.Channels, k.Columns, k.Depth, k.Stages, k.Warps = 64, 64, 64, 3, 4
	}
	return k
}

const (
	wide  = formats.Float32
	nhwc  = formats.NHWC
	side  = 9
	depth = 32
)

var picture = task.Index{1, depth, side, side}

// add appends a probe's kernels.
func (k *knownAnswer) add(p probe) {
	if p.algorithm != catalog.Algorithm(p.Family) && p.Variant == catalog.Plain {
		first := probe{Kernel: catalog.Kernel{Family: catalog.Depthwise, DType: p.DType, API: p.API, Knobs: catalog.Knobs{Variant: catalog.Fused}}}
		x := k.convolve(first.kernel(1, 1, 1), k.tensor(p.DType, nhwc, picture, scrambled), 3, depth, depth, p.DType, nhwc)
		k.convolve(p.kernel(4, 4, 1), x, 1, 1, 40, wide, nhwc)
		return
	}
	switch p.Family {
	case catalog.Depthwise:
		k.addDepthwise(p)
	case catalog.Conv, catalog.Direct, catalog.MMA:
		k.addConvolutions(p)
	case catalog.MatMul:
		k.matMul(p.kernel(4, 4, 1))
	case catalog.Copy, catalog.Relayout:
		x := k.tensor(p.DType, formats.NCHW, task.Index{1, depth, 8, 8}, scrambled)
		k.compute(p.kernel(catalog.AccessBytes/p.DType.Size(), 1, 1), task.Task{Op: task.Map{}, In: []task.View{x}}, p.DType, nhwc, x.Shape)
	default:
		t, shape := k.vectorTask(p.Family)
		k.compute(p.kernel(4, 1, 1), t, wide, nhwc, shape)
	}
}

func (k *knownAnswer) addDepthwise(p probe) {
	kernel, f := p.kernel(4, 2, 2), nhwc
	if p.alongRows || p.Variant == catalog.Planes {
		kernel, f = p.kernel(1, 4, 2), formats.NCHW
	}
	if p.Variant == catalog.Sum {
		kernel.Slices = 8
	}
	y := k.convolve(kernel, k.tensor(p.DType, f, picture, scrambled), 3, depth, depth, wide, f)
	if p.Variant == catalog.Sum {
		p.Family = catalog.Reduce
		k.compute(p.kernel(1, 1, 1), task.Task{Op: planeSums, In: []task.View{y}}, wide, nhwc, task.Index{1, depth, 1, 1})
	}
}

var planeSums = task.Reduce{Kind: task.Sum, Axes: [4]bool{task.H: true, task.W: true}, Factor: 0.5}

// addConvolutions adds a padded 3x3 one. Tensor cores run it again by narrower copies with its
// depth split among warps, and in floats also a MatMul, which transposes its second operand.
func (k *knownAnswer) addConvolutions(p probe) {
	kernel := p.kernel(4, 1, 1)
	k.convolve(kernel, k.tensor(p.DType, nhwc, picture, scrambled), 3, 1, 40, wide, nhwc)
	if p.Family != catalog.MMA {
		return
	}
	if p.DType.IsFloat() {
		k.matMul(kernel)
	}
	kernel.Channels, kernel.Columns, kernel.Slices = 32, 32, 2
	k.convolve(kernel, k.tensor(p.DType, nhwc, task.Index{1, 12, side, side}, scrambled), 3, 1, 40, wide, nhwc)
}

// convolve adds a convolution of x by a square window, which keeps its size.
func (k *knownAnswer) convolve(kernel catalog.Kernel, x task.View, window, groups, outputs int, d formats.DType, f formats.Format) task.View {
	inputs := x.Shape[task.C] / groups
	slide := task.Slide{Kernel: window, Stride: 1, Dilation: 1, Pad: window / 2}
	filter := task.Filter{Groups: groups, Inputs: x.Shape[task.C], Outputs: outputs, WeightType: formats.Float32}
	filter.WeightAt = func(output, input, ky, kx int) int { return ((output*inputs+input)*window+ky)*window + kx }
	if x.DType.IsByte() {
		filter.WeightType = formats.Int8
		filter.Zero, filter.Multiplier = func(int) int32 { return -1 }, func(int) float32 { return 1 }
	}
	if x.DType.IsByte() && x.LineBuffer == 0 {
		x.Zero = 2
	}
	weights := formats.Shape{outputs, inputs, window, window}
	filter.Weights = raw.Aligned(weights.Size() * filter.WeightType.Size())
	for position, i := range weights.Indices() {
		raw.Set(filter.WeightType, filter.Weights, position, scrambled(task.Index(i))-3)
	}
	t := task.Task{Op: task.Conv{Window: task.Window{slide, slide}, Filter: filter}, In: []task.View{x}}
	return k.compute(kernel, t, d, f, task.Index{1, outputs, side, side})
}

func (k *knownAnswer) matMul(kernel catalog.Kernel) {
	const rows, inner, columns = 24, 72, 40
	left := k.tensor(kernel.DType, nhwc, task.Index{1, inner, 1, rows}, scrambled)
	right := k.tensor(kernel.DType, nhwc, task.Index{1, columns, 1, inner}, scrambled)
	k.compute(kernel, task.Task{Op: task.MatMul{}, In: []task.View{left, right}}, wide, nhwc, task.Index{1, columns, 1, rows})
}

// vectorTask returns a task for a family that gives each thread one vector, and the shape of its result.
func (k *knownAnswer) vectorTask(family catalog.Family) (t task.Task, shape task.Index) {
	t.In, shape = []task.View{k.tensor(wide, nhwc, picture, scrambled)}, picture
	switch family {
	case catalog.Pool:
		slide := task.Slide{Kernel: 2, Stride: 2, Dilation: 1}
		t.Op, shape = task.Pool{Window: task.Window{slide, slide}, Counted: [2]task.Span{{To: side}, {To: side}}}, task.Index{1, depth, side / 2, side / 2}
	case catalog.Reduce:
		t.Op, shape = planeSums, task.Index{1, depth, 1, 1}
	case catalog.Resize:
		t.Op = task.Resize{Source: func(_, i int) sample.Span { return sample.Span{Low: i / 2, High: i/2 + 1, Fraction: float32(i%2) / 2} }}
	case catalog.Warp:
		shift := [3][3]float64{{1, 0, 0.5}, {0, 1, 2}, {0, 0, 1}}
		matrix := k.tensor(wide, formats.NCHW, task.Index{1, 1, 3, 3}, func(at task.Index) float64 { return shift[at[task.H]][at[task.W]] })
		t.Op, t.In = task.Warp{Border: sample.Replicate}, append(t.In, matrix)
	default:
		t.Op, t.Post = task.Map{}, []task.PostOp{{Func: "add", Alpha: 1}}
	}
	return t, shape
}

// overlapCheck returns a chain of launches, each of which adds 1 to all that the one before it wrote.
func overlapCheck(api catalog.API) *knownAnswer {
	k, p := new(knownAnswer), probe{Kernel: catalog.Kernel{Family: catalog.Elemwise, API: api}}
	x := k.tensor(wide, nhwc, task.Index{1, 4096, 1, 1}, scrambled)
	for range 8 {
		x = k.compute(p.kernel(4, 1, 1), task.Task{Op: task.Map{}, In: []task.View{x}, Post: []task.PostOp{{Func: "add", Alpha: 1}}}, wide, nhwc, x.Shape)
	}
	return k
}
