package layoutopt

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/engine"
	"github.com/layoutopt/layoutopt/profiles"
)

// Host is the target that stands for this machine's processor, with the best instruction set it has.
const Host = engine.Host

// An Option changes what [Optimize] and [Compile] do. Of two that set the same thing, the later holds.
// An empty name, a zero number and nil select the default, so a configuration can be passed on as it is.
type Option func(*engine.Options)

func apply(options []Option) engine.Options {
	o := engine.Options{
		Shapes: map[string]formats.Shape{}, Ranges: map[string]formats.ShapeRange{},
		Constants: map[string]*Tensor{}, Pins: map[string]gopt.Pin{}, Ports: map[string]gopt.Buffer{},
	}
	for _, set := range options {
		if set != nil {
			set(&o)
		}
	}
	return o
}

// WithTarget plans for [Host], for one of [profiles.Targets], or for [profiles.ONNX]. The default is the target of the
// layout context or of a saved plan, and otherwise Host.
func WithTarget(target profiles.Target) Option {
	return func(o *engine.Options) { o.Target = target }
}

// WithISA names the CPU's instruction set: go, sse4, avx2, avx512 or neon, or a variant that a plan shows, such
// as avx512vnni or neondot. The default is the best one present or, for a named target that is only planned, that of [profiles.Machine].
func WithISA(isa string) Option {
	return func(o *engine.Options) { o.ISA = isa }
}

// WithGPU plans for the GPU of that name, as in mali-g71. The default is the one present or,
// for a target that is only planned, a typical one.
func WithGPU(name string) Option {
	return func(o *engine.Options) { o.GPU = name }
}

// WithThreads sets how many threads one run may use. The default is GOMAXPROCS or, under a
// container's CPU quota, as many whole CPUs as that allows.
func WithThreads(threads int) Option {
	return func(o *engine.Options) { o.Threads = threads }
}

// WithShape fixes the open dimensions of one input. The shape is in the model's own axis order.
// An open first dimension is 1 by default. The name of a dimension, with one extent, fixes that in every input.
func WithShape(input string, shape ...int) Option {
	shape = slices.Clone(shape)
	return func(o *engine.Options) { o.Shapes[input] = shape }
}

// WithShapeRange keeps an input, or a named dimension, open from the least shape to the greatest. [Optimize] then plans
// each class of sizes between them. A [Session] or a [WithShape] outside them gets an [InputError].
func WithShapeRange(input string, least, greatest formats.Shape) Option {
	shapes := formats.ShapeRange{Min: slices.Clone(least), Max: slices.Clone(greatest)}
	return func(o *engine.Options) { o.Ranges[input] = shapes }
}

// WithConstant fixes the value of one input, so that what depends only on it is folded. Runs then do not
// take that input. The tensor must not be changed afterwards.
func WithConstant(input string, value *Tensor) Option {
	return func(o *engine.Options) {
		o.Constants[input] = value
		if value == nil {
			delete(o.Constants, input)
		}
	}
}

// WithOutputs cuts the model at the named tensors, which become its outputs in that order.
func WithOutputs(names ...string) Option {
	names = slices.Clone(names)
	return func(o *engine.Options) { o.Outputs = names }
}

// WithFloat32Ports has the model's float16 inputs take float32, and its float16 outputs give it.
// A saved plan that has such a port is planned again.
func WithFloat32Ports(widen bool) Option {
	return func(o *engine.Options) { o.Float32Ports = widen }
}

// WithPrefer uses a format wherever the layout context allows it, whatever it costs.
func WithPrefer(format formats.Format) Option {
	return func(o *engine.Options) { o.Prefer = format }
}

// WithPlacement says which nodes may leave a GPU or another device for the CPU. The default is the
// layout context's, or [gopt.OnDevice].
func WithPlacement(placement gopt.Placement) Option {
	return func(o *engine.Options) { o.Placement = placement }
}

// WithPin fixes the format of one node, its device, or both. A zero format or device is left to the solver.
func WithPin(node string, format formats.OprFormat, device graph.Device) Option {
	return func(o *engine.Options) { setOrDelete(o.Pins, node, gopt.Pin{Format: format, Device: device}) }
}

// WithPort sets the format of the caller's buffer for one input or output, its device, or both.
// [formats.Any] leaves the format to the solver. An empty format or device stays as the model has it.
func WithPort(name string, format formats.Format, device graph.Device) Option {
	return func(o *engine.Options) { setOrDelete(o.Ports, name, gopt.Buffer{Format: format, Device: device}) }
}

func setOrDelete[V comparable](settings map[string]V, name string, value V) {
	settings[name] = value
	if value == *new(V) {
		delete(settings, name)
	}
}

// WithCosts plans on a table of the caller's own costs, for any layout context and device. [WriteSites] lists
// its rows. A plan can be run where the built-in kernels can serve its choices, or else on the reference evaluator.
func WithCosts(table *gopt.CostTable) Option {
	return func(o *engine.Options) { o.Table = table }
}

// WithKeepUnknown imports an ONNX operator that is not supported as an opaque node, with the shapes
// that the file declares. The model can then be planned and saved, but not compiled.
func WithKeepUnknown(keep bool) Option {
	return func(o *engine.Options) { o.KeepUnknown = keep }
}

// WithPrecision lets floats be narrower than formats.Float32: formats.BFloat16 on a CPU wherever that is faster,
// formats.Float16 on a GPU, or formats.TF32 in CUDA's products. A machine without the instructions gets a float32 plan,
// and a notice. Sums stay float32, and inputs and outputs keep their types. The default is float32, or a saved plan's own.
// A plan that was saved in float16 has lost the other digits, so asking float32 of it is an error.
func WithPrecision(precision formats.DType) Option {
	return func(o *engine.Options) { o.Precision = &precision }
}

// WithTolerance keeps enough nodes of a bfloat16 plan in float32 that, on a sample of inputs as for
// [Program.Run], each output's RMS error is at most that share of its RMS. It runs the model to find
// them, so the target must be this machine. A notice gives the error that remains.
func WithTolerance(tolerance float64, sample ...*Tensor) Option {
	sample = slices.Clone(sample)
	return func(o *engine.Options) { o.Tolerance, o.Sample = tolerance, sample }
}

// WithTF32 is WithPrecision(formats.TF32) if it is given true, unless formats.Float16 is asked for too.
func WithTF32(tf32 bool) Option {
	return func(o *engine.Options) { o.TF32 = tf32 }
}

// WithLayoutContext takes the place of the target's own table of formats. Without [WithCosts],
// the kernels and costs remain the target's, so the context must be for the same device.
func WithLayoutContext(c *gopt.LayoutTransformContext) Option {
	return func(o *engine.Options) { o.Layouts = c }
}

// WithTuning times the choices on this machine, in place of predicting their costs.
// The first time takes seconds. The measurements are kept in a profile, even if it is cancelled.
func WithTuning(tune bool) Option {
	return func(o *engine.Options) { o.Tune = tune }
}

// WithProfile names the file where measurements are kept. What it holds is used even without
// tuning. By default, tuning keeps them in the user's cache folder.
func WithProfile(path string) Option {
	return func(o *engine.Options) { o.Profile = path }
}

// WithMaxMemory asks for the fastest plan whose packed weights, code and one run's arena fit in so many bytes.
// If none does, the error is a [*gopt.MemoryError], which gives the least that would. For a [Session], it holds for
// all the programs together. By default memory plays no part in the plan, and a model that needs over 8 GiB is refused.
func WithMaxMemory(bytes int64) Option {
	return func(o *engine.Options) { o.MaxMemory = bytes }
}

// WithMaxPrograms sets for how many shapes a [Session] keeps a program bound. By default it keeps 16,
// and up to 256 that run in under 2 ms each, while their calls and tables take under 3 MiB in all.
func WithMaxPrograms(programs int) Option {
	return func(o *engine.Options) { o.MaxPrograms = programs }
}

// WithReference runs the plan, its layouts and relayouts included, on the reference evaluator.
// That is slow and allocates, but runs a plan for any target on any machine.
func WithReference(reference bool) Option {
	return func(o *engine.Options) { o.Reference = reference }
}

// WithNodeLabels has runs set the runtime/pprof labels "node" and "op", beside those of their contexts. A CPU
// profile, which cannot name generated code, then tells the nodes apart. Such runs allocate.
func WithNodeLabels(labels bool) Option {
	return func(o *engine.Options) { o.NodeLabels = labels }
}

// WithNotices has notify called with each thing that a user may want to know, such as that a
// saved plan had to be made again. By default each is a record of slog.Default: a warning
// if it costs time or accuracy, and otherwise at the debug level.
func WithNotices(notify func(notice string)) Option {
	return func(o *engine.Options) { o.OnNotice = notify }
}

// WithProgress has progress called as tuning goes on, with the number of measurements made and planned.
func WithProgress(progress func(done, total int)) Option {
	return func(o *engine.Options) { o.OnProgress = progress }
}
