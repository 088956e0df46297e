package main

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/layoutopt/layoutopt"
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/notice"
	"github.com/layoutopt/layoutopt/model"
	"github.com/layoutopt/layoutopt/profiles"
)

var precisions = map[string]formats.DType{"f32": formats.Float32, "tf32": formats.TF32, "f16": formats.Float16, "bf16": formats.BFloat16}

// job is what every command that takes a MODEL has in common: the flags, and then the model.
type job struct {
	cmd *cobra.Command
	// Compiling drops the model, so that its weights are not held twice, unless keepsModel is set.
	model      *layoutopt.Model
	keepsModel bool
	// These are the model's.
	file             string
	metadata         map[string]string
	hasRandomWeights bool

	target           profiles.Target
	isa, gpu         string
	prefer           formats.Format
	precision        string
	tolerance        float64
	sample           []*graph.Tensor
	context, profile string
	tune, reference  bool
	shapes           map[string]formats.Shape
	ranges           map[string]formats.ShapeRange
	constants        map[string]*graph.Tensor
	constantFiles    []string
	outputs          []string
	threads          int
	maxMemory        int64
	placement        gopt.Placement
	costs            string
	keepUnknown      bool
	// fixed holds the pins and ports.
	fixed []layoutopt.Option
}

// takeModel adds the common flags to cmd, and has it load its first argument before it calls work.
func takeModel(cmd *cobra.Command, work func(j *job, args []string) error) {
	j := &job{cmd: cmd, shapes: map[string]formats.Shape{}, ranges: map[string]formats.ShapeRange{}}
	j.addFlags()
	constants := cmd.Flags().StringArray("const", nil, "make an input a constant, as in `NAME=VALUE` or NAME=FILE.npy; may be repeated")
	complete(cmd, "const", cobra.NoFileCompletions)
	cmd.Args = operands
	cmd.ValidArgsFunction = func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return []string{"onnx", "yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt
	}
	cmd.RunE = action(func(_ *cobra.Command, args []string) (err error) {
		if j.model, err = layoutopt.Load(args[0]); err != nil {
			return err
		}
		j.file, j.metadata, j.hasRandomWeights = args[0], j.model.Metadata(), j.model.HasRandomWeights()
		if err := j.readConstants(*constants); err != nil {
			return err
		}
		return work(j, args)
	})
}

func (j *job) addFlags() {
	cmd, flags := j.cmd, j.cmd.Flags()
	choiceFlag(cmd, &j.target, "target", "plan for `TARGET`: host, x86, arm, cuda, opencl or onnx (default host, or a saved plan's own)",
		slices.Concat([]profiles.Target{layoutopt.Host}, profiles.Targets(), []profiles.Target{profiles.ONNX})...)
	choiceFlag(cmd, &j.isa, "isa", "use the instruction set `ISA`: go, sse4, avx2, avx512, neon, or a variant such as avx512vnni (default the best present)",
		slices.Concat(instructionSets, variants)...)
	flags.StringVar(&j.gpu, "gpu", "", "plan for the GPU called `NAME`, as in mali-g71 (default the one present)")
	complete(cmd, "gpu", cobra.NoFileCompletions)
	flags.Func("prefer", "use `FORMAT` wherever the context allows it, whatever it costs", func(text string) (err error) {
		j.prefer, err = formats.Parse(text)
		return err
	})
	complete(cmd, "prefer", oneOf(formats.NCHW, formats.NHWC, formats.NCHW4, formats.NCHW8, formats.NCHW16, formats.NCHW32, formats.NCHW64, formats.CHWN4))
	choiceFlag(cmd, &j.precision, "precision", "work in `TYPE`: f32, bf16 on a CPU, f16 on a GPU, or tf32 on CUDA (default f32, or a saved plan's own)", "f32", "bf16", "f16", "tf32")
	flags.StringVar(&j.context, "context", "", "take the table of allowed formats from the YAML `FILE`")
	complete(cmd, "context", filesEndingIn("yaml", "yml"))
	flags.StringVar(&j.costs, "costs", "", "plan on your own costs, from the CSV `FILE` that \"sites\" lists")
	complete(cmd, "costs", filesEndingIn("csv", "tsv"))
	choiceFlag(cmd, &j.placement, "placement", "keep nodes on the device where they can be, or place them by cost: `RULE` is device or cost (default device)",
		gopt.OnDevice, gopt.ByCost)
	flags.Func("pin", "fix a node's choice, as in `NODE=FORMAT[@DEVICE]`; may be repeated", func(text string) error {
		option, err := parsePin(text)
		j.fixed = append(j.fixed, option)
		return err
	})
	complete(cmd, "pin", completePin)
	flags.Func("port", "say how and where an input's or output's buffer lies, as in `NAME=FORMAT[@DEVICE]`; may be repeated", func(text string) error {
		option, err := parsePort(text)
		j.fixed = append(j.fixed, option)
		return err
	})
	complete(cmd, "port", cobra.NoFileCompletions)
	flags.BoolVar(&j.keepUnknown, "keep-unknown", false, "plan around ONNX operators that are not supported; such a model cannot be run")
	flags.BoolVar(&j.tune, "tune", false, "measure the choices on this machine")
	flags.StringVar(&j.profile, "profile", "", "use and keep measurements in `FILE` (with --tune, default in your cache folder)")
	flags.Func("shape", "fix an input's shape or a named dimension, as in `NAME=1x3x224x224`, seq=128 or, for the only input, 1x3x224x224; an extent such as 5:128 stays open; may be repeated", func(text string) error {
		name, shapes, err := parseShape(text)
		delete(j.shapes, name)
		delete(j.ranges, name)
		if shapes.Min.Equal(shapes.Max) {
			j.shapes[name] = shapes.Min
		} else {
			j.ranges[name] = shapes
		}
		return err
	})
	complete(cmd, "shape", cobra.NoFileCompletions)
	flags.StringSliceVar(&j.outputs, "outputs", nil, "cut the model at the tensors `NAME,...`")
	complete(cmd, "outputs", cobra.NoFileCompletions)
	parsedFlag(cmd, &j.threads, "threads", "use `N` threads (default GOMAXPROCS, within the CPU quota)", parseCount)
	parsedFlag(cmd, &j.maxMemory, "max-memory", "take the fastest plan whose weights and arena fit in `SIZE`", parseBytes)
	flags.BoolVar(&j.reference, "reference", false, "run the plan on the reference evaluator, which takes any target")
}

// path returns the model's file.
func (j *job) path() string { return j.file }

// modelOptions returns those that say which graph to make, for one that is not to be compiled.
func (j *job) modelOptions() model.Options {
	return model.Options{
		Shapes: j.shapes, Ranges: j.ranges, Constants: j.constants, Outputs: j.outputs, MaxMemory: max(j.maxMemory, graph.DefaultMaxMemory),
		KeepUnknown: j.keepUnknown, Logger: notice.Discard,
	}
}

func (j *job) hasRanges() bool { return len(j.ranges) > 0 || j.model.HasRanges() }

func (j *job) optimize() (*gopt.Result, error) {
	bar := newProgressBar(j.cmd)
	defer bar.clear()
	options, err := j.options(bar)
	if err != nil {
		return nil, err
	}
	result, err := layoutopt.Optimize(j.cmd.Context(), j.model, options...)
	return result, j.inTable(err)
}

func (j *job) compile() (*layoutopt.Program, error) {
	bar := newProgressBar(j.cmd)
	defer bar.clear()
	options, err := j.options(bar)
	if err != nil {
		return nil, err
	}
	m := j.model
	if !j.keepsModel {
		j.model = nil
	}
	program, err := layoutopt.Compile(j.cmd.Context(), m, options...)
	return program, j.inTable(err)
}

// inTable names the table of costs in an error about one of its rows.
func (j *job) inTable(err error) error {
	if _, ok := errors.AsType[*gopt.CostTableError](err); ok {
		return inFile(j.costs, err)
	}
	return err
}

func (j *job) options(bar *progressBar) ([]layoutopt.Option, error) {
	options := []layoutopt.Option{
		layoutopt.WithTarget(j.target), layoutopt.WithISA(j.isa), layoutopt.WithGPU(j.gpu), layoutopt.WithThreads(j.threads),
		layoutopt.WithPrefer(j.prefer), layoutopt.WithTuning(j.tune), layoutopt.WithProfile(j.profile),
		layoutopt.WithOutputs(j.outputs...), layoutopt.WithMaxMemory(j.maxMemory), layoutopt.WithReference(j.reference),
		layoutopt.WithPlacement(j.placement), layoutopt.WithKeepUnknown(j.keepUnknown), layoutopt.WithProgress(bar.show),
		layoutopt.WithNotices(func(text string) {
			bar.clear()
			notify(j.cmd, text)
		}),
	}
	for name, shape := range j.shapes {
		options = append(options, layoutopt.WithShape(name, shape...))
	}
	for name, shapes := range j.ranges {
		options = append(options, layoutopt.WithShapeRange(name, shapes.Min, shapes.Max))
	}
	for name, value := range j.constants {
		options = append(options, layoutopt.WithConstant(name, value))
	}
	if precision, ok := precisions[j.precision]; ok {
		options = append(options, layoutopt.WithPrecision(precision))
	}
	if j.sample != nil {
		options = append(options, layoutopt.WithTolerance(j.tolerance, j.sample...))
	}
	if j.context != "" {
		layouts, err := readFile(j.context, gopt.ReadContext)
		if err != nil {
			return nil, err
		}
		options = append(options, layoutopt.WithLayoutContext(layouts))
	}
	if j.costs != "" {
		table, err := readFile(j.costs, gopt.ReadCosts)
		if err != nil {
			return nil, err
		}
		options = append(options, layoutopt.WithCosts(table))
	}
	return append(options, j.fixed...), nil
}
