package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/layoutopt/layoutopt"
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/seeded"
	"github.com/layoutopt/layoutopt/internal/base/words"
	"github.com/layoutopt/layoutopt/model"
)

// inputFlags say what a model is run on.
type inputFlags struct {
	arguments []string
	image     imageFlags
	tolerance float64
}

func (f *inputFlags) addTo(cmd *cobra.Command) {
	parsedFlag(cmd, &f.tolerance, "tolerance", "with --precision bf16, keep enough nodes in float32 that, on the input, each output's RMS error is at most `X` of its RMS", parseTolerance)
	cmd.Flags().StringArrayVarP(&f.arguments, "input", "i", nil, "read inputs from `[NAME=]FILE`: .npz for many, or .npy, an image or a number for one; may be repeated, and images for one input are a batch")
	complete(cmd, "input", filesEndingIn(append([]string{"npz", "npy"}, imageExtensions...)...))
	f.image.addTo(cmd)
}

// workload is a compiled model with its inputs, in their ports' formats.
type workload struct {
	*layoutopt.Program
	inputs []*graph.Tensor
	// placements says how to get back to each image that was not simply stretched.
	placements []string
}

// open checks the files that the command is going to write, opens the inputs, and gives j their shapes and
// the sample for --tolerance. With no --input at all and mayInvent, the result is nil. The caller closes it.
func (f *inputFlags) open(j *job, mayInvent bool, outputs ...string) (feeds *feedSet, err error) {
	names, paths := make([]string, len(f.arguments)), make([]string, len(f.arguments))
	for i, argument := range f.arguments {
		if names[i], paths[i], err = splitInput(argument, inputNames(j.model)); err != nil {
			return nil, err
		}
	}
	if err := j.checkOutputs(paths, outputs); err != nil {
		return nil, err
	}
	if mayInvent && len(paths) == 0 {
		if err := j.takeLargestShapes(); err != nil {
			return nil, err
		}
		return nil, f.takeSample(j, nil)
	}
	feeds = &feedSet{byName: map[string]*feed{}}
	for i, path := range paths {
		if j.constants[names[i]] != nil {
			return feeds, fmt.Errorf("input %q is given by both --const and --input", names[i])
		}
		if err := feeds.add(j, names[i], path); err != nil {
			return feeds, inFile(path, err)
		}
	}
	if err := f.takeShapes(j, feeds); err != nil {
		return feeds, err
	}
	return feeds, f.takeSample(j, feeds)
}

// load compiles the model for the shapes of its inputs, and reads those.
func (f *inputFlags) load(j *job, mayInvent bool, outputs ...string) (*workload, error) {
	feeds, err := f.open(j, mayInvent, outputs...)
	defer feeds.close()
	if err != nil {
		return nil, err
	}
	return f.compile(j, feeds)
}

func (f *inputFlags) takeShapes(j *job, feeds *feedSet) error {
	limits, err := j.model.Limits(j.modelOptions())
	if err != nil {
		return inFile(j.path(), err)
	}
	required, pictures := j.model.Inputs(), map[string]formats.Shape{}
	if len(j.outputs) == 0 { // a cut may leave an input unread
		if err := feeds.want(j, lists.Map(required, func(in model.Input) string { return in.Name })); err != nil {
			return err
		}
	}
	for i, input := range slices.Concat(required, j.model.OptionalInputs()) {
		if j.constants[input.Name] != nil {
			continue
		}
		given := feeds.byName[input.Name]
		if given == nil || j.shapes[input.Name] != nil || i == 0 && j.shapes[""] != nil {
			continue
		}
		limit := limits[input.Name]
		for axis := range input.Shape[:min(len(input.Shape), len(limit.Min))] {
			if limit.Min[axis] == limit.Max[axis] {
				input.Shape[axis] = limit.Min[axis]
			}
		}
		shape, err := given.shape(input.Shape, f.image.Region)
		if err != nil {
			return fmt.Errorf("input %q: %w", input.Name, err)
		}
		if shape != nil && given.images != nil {
			pictures[input.Name], shape = shape, scaledWithin(shape, limit)
		}
		if shape == nil && i >= len(required) { // having a shape is what makes it an input
			shape = input.Shape
		}
		if shape != nil {
			j.shapes[input.Name] = shape
		}
	}
	j.fitPictures(pictures)
	return nil
}

// takeSample gives j the inputs that --tolerance is judged on. Reading them takes a program's ports.
func (f *inputFlags) takeSample(j *job, feeds *feedSet) error {
	if f.tolerance == 0 {
		return nil
	}
	plain := *j
	plain.precision, plain.tune = "", false
	w, err := f.compile(&plain, feeds)
	if err != nil {
		return err
	}
	j.tolerance, j.sample = f.tolerance, w.inputs
	return w.Close()
}

// compile makes up the inputs if feeds is nil.
func (f *inputFlags) compile(j *job, feeds *feedSet) (*workload, error) {
	p, err := j.compile()
	if err != nil {
		return nil, err
	}
	if feeds == nil {
		return &workload{Program: p, inputs: seededInputs(p.Graph())}, nil
	}
	w := &workload{Program: p}
	if err := f.fill(w, j, feeds); err != nil {
		p.Close()
		return nil, err
	}
	return w, nil
}

func seededInputs(g *graph.Graph) []*graph.Tensor {
	inputs := make([]*graph.Tensor, len(g.Inputs))
	for i := range inputs {
		inputs[i] = seeded.Input(g, i, i+1)
	}
	return inputs
}

func (f *inputFlags) fill(w *workload, j *job, feeds *feedSet) error {
	if err := feeds.want(j, lists.Map(w.Graph().Inputs, func(p graph.Port) string { return p.Name })); err != nil {
		return err
	}
	for _, port := range w.Graph().Inputs {
		given := feeds.byName[port.Name]
		var t *graph.Tensor
		var err error
		if given.images != nil {
			t, err = f.image.tensor(w, port, given.images)
		} else {
			t, err = given.tensor(port.Value)
		}
		if err != nil {
			return fmt.Errorf("%s: input %q: %w", given.path, port.Name, err)
		}
		w.inputs = append(w.inputs, t)
	}
	return nil
}

// want returns an error that lists those of the inputs that are neither given nor constant.
func (s *feedSet) want(j *job, inputs []string) error {
	missing := slices.DeleteFunc(inputs, func(name string) bool { return s.byName[name] != nil || j.constants[name] != nil })
	if len(missing) == 0 {
		return nil
	}
	cause := fmt.Sprintf("input %q was not given", missing[0])
	if len(missing) > 1 {
		cause = fmt.Sprintf("inputs %q were not given", missing)
	}
	if len(s.byName) > 0 {
		cause += fmt.Sprintf(", only %q", slices.Sorted(maps.Keys(s.byName)))
	}
	flags := lists.Map(missing, func(name string) string { return " --input " + words.Printable(name) + "=FILE" })
	return inFile(j.path(), fmt.Errorf("%s: add%s", cause, strings.Join(flags, "")))
}
