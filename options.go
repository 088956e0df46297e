package layoutopt

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/profiles"
)

// Host is the target that stands for this machine's processor, with the best instruction set it has.
const Host profiles.Target = "host"

// An Option changes what [Optimize] and [Compile] do. Of two that set the same thing, the later holds.
// An empty name, a zero number and nil select the default, so a configuration can be passed on as it is.
type Option func(*request)

// WithTarget plans for [Host], for one of [profiles.Targets], or for [profiles.ONNX]. The default is the target of the
// layout context or of a saved plan, and otherwise Host.
func WithTarget(target profiles.Target) Option {
	return func(r *request) { r.target = target }
}

// WithISA names the CPU's instruction set: go, sse4, avx2, avx512 or neon, or a variant that a plan shows, such
// as avx512vnni or neondot. The default is the best one present or, for a named target that is only planned, that of [profiles.Machine].
func WithISA(isa string) Option {
	return func(r *request) { r.isa = isa }
}

// WithGPU plans for the GPU of that name, as in mali-g71. The default is the one present or,
// for a target that is only planned, a typical one.
func WithGPU(name string) Option {
	return func(r *request) { r.gpu = name }
}

// WithThreads sets how many threads one run may use. The default is GOMAXPROCS or, under a
// container's CPU quota, as many whole CPUs as that allows.
func WithThreads(threads int) Option {
	return func(r *request) { r.threads = threads }
}

// WithShape fixes the open dimensions of one input. The shape is in the model's own axis order.
// An open first dimension is 1 by default.
func WithShape(input string, shape ...int) Option {
	shape = slices.Clone(shape)
	return func(r *request) { r.shapes[input] = shape }
}

// WithOutputs cuts the model at the named tensors, which become its outputs in that order.
func WithOutputs(names ...string) Option {
	names = slices.Clone(names)
	return func(r *request) { r.outputs = names }
}

// WithPrefer uses a format wherever the layout context allows it, whatever it costs.
func WithPrefer(format formats.Format) Option {
	return func(r *request) { r.prefer = format }
}

// WithPlacement says which nodes may leave a GPU or another device for the CPU. The default is the
// layout context's, or [gopt.OnDevice].
func WithPlacement(placement gopt.Placement) Option {
	return func(r *request) { r.placement = placement }
}

// WithPin fixes the format of one node, its device, or both. A zero format or device is left to the solver.
func WithPin(node string, format formats.OprFormat, device graph.Device) Option {
	return func(r *request) { setOrDelete(r.pins, node, gopt.Pin{Format: format, Device: device}) }
}

// WithPort sets the format of the caller's buffer for one input or output, its device, or both.
// [formats.Any] leaves the format to the solver. An empty format or device stays as the model has it.
func WithPort(name string, format formats.Format, device graph.Device) Option {
	return func(r *request) { setOrDelete(r.ports, name, gopt.Buffer{Format: format, Device: device}) }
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
	return func(r *request) { r.table = table }
}

// WithKeepUnknown imports an ONNX operator that is not supported as an opaque node, with the shapes
// that the file declares. The model can then be planned and saved, but not compiled.
func WithKeepUnknown(keep bool) Option {
	return func(r *request) { r.keepUnknown = keep }
}

// WithPrecision says how floats are stored: as formats.Float32, on a GPU as formats.Float16, or on a CPU as
// formats.BFloat16 wherever that is faster. A CPU without the instructions gets a float32 plan, and a notice.
// Sums stay float32, and inputs and outputs keep their types. The default is float32, or a saved plan's own.
// A plan that was saved in float16 has lost the other digits, so asking float32 of it is an error.
func WithPrecision(precision formats.DType) Option {
	return func(r *request) { r.precision, r.precisionAsked = precision, true }
}

// WithTolerance keeps enough nodes of a bfloat16 plan in float32 that, on a sample of inputs as for
// [Program.Run], each output's RMS error is at most that share of its RMS. It runs the model to find
// them, so the target must be this machine. A notice gives the error that remains.
func WithTolerance(tolerance float64, sample ...*Tensor) Option {
	sample = slices.Clone(sample)
	return func(r *request) { r.tolerance, r.sample = tolerance, sample }
}

// WithTF32 lets CUDA's convolutions and matrix products round their float32 operands to TF32, which keeps
// 10 bits of fraction, so that tensor cores can take them. Tensors and sums stay float32. It is never
// the default, but a saved plan keeps it unless [WithPrecision] is given.
func WithTF32(tf32 bool) Option {
	return func(r *request) { r.tf32 = tf32 }
}

// WithLayoutContext takes the place of the target's own table of formats. Without [WithCosts],
// the kernels and costs remain the target's, so the context must be for the same device.
func WithLayoutContext(c *gopt.LayoutTransformContext) Option {
	return func(r *request) { r.layouts = c }
}

// WithTuning times the choices on this machine, in place of predicting their costs.
// The first time takes seconds. The measurements are kept in a profile, even if it is cancelled.
func WithTuning(tune bool) Option {
	return func(r *request) { r.tune = tune }
}

// WithProfile names the file where measurements are kept. What it holds is used even without
// tuning. By default, tuning keeps them in the user's cache folder.
func WithProfile(path string) Option {
	return func(r *request) { r.profile = path }
}

// WithMaxMemory limits the bytes of a model's tensors, folded constants included.
// A model that needs more is refused before they are taken. The default is 8 GiB.
func WithMaxMemory(bytes int64) Option {
	return func(r *request) { r.maxMemory = bytes }
}

// WithReference runs the plan, its layouts and relayouts included, on the reference evaluator.
// That is slow and allocates, but runs a plan for any target on any machine.
func WithReference(reference bool) Option {
	return func(r *request) { r.reference = reference }
}

// WithNotices has notify called with each thing that a user may want to know, such as that a
// saved plan had to be made again. By default they are dropped.
func WithNotices(notify func(notice string)) Option {
	return func(r *request) { r.onNotice = notify }
}

// WithProgress has progress called as tuning goes on, with the number of measurements made and planned.
func WithProgress(progress func(done, total int)) Option {
	return func(r *request) { r.onProgress = progress }
}
