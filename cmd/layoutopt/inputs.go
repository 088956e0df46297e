package main

import (
	"cmp"
	"fmt"
	"image"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/layoutopt/layoutopt"
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/seeded"
	"github.com/layoutopt/layoutopt/internal/base/suggest"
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
	cmd.Flags().StringArrayVarP(&f.arguments, "input", "i", nil, "read inputs from `[NAME=]FILE`: .npz for many, or .npy or an image for one; may be repeated")
	complete(cmd, "input", filesEndingIn(append([]string{"npz", "npy"}, imageExtensions...)...))
	f.image.addTo(cmd)
}

// feed is what a file holds for one input: an array, or an image.
type feed struct {
	path  string
	array *graph.Tensor
	image image.Image
}

// workload is a compiled model with its inputs, in their ports' formats.
type workload struct {
	*layoutopt.Program
	inputs []*graph.Tensor
	// placements says how to get back to each image that was not simply stretched.
	placements []string
}

// open reads the inputs, and compiles the model for their shapes. With no --input at all, mayInvent says
// whether to make some up. Outputs are the files that the command is going to write.
func (f *inputFlags) open(j *job, mayInvent bool, outputs ...string) (*workload, error) {
	if err := f.takeSample(j, mayInvent); err != nil {
		return nil, err
	}
	return f.load(j, mayInvent, outputs)
}

// takeSample gives j the inputs that --tolerance is judged on. Reading them takes a program's ports.
func (f *inputFlags) takeSample(j *job, mayInvent bool) error {
	if f.tolerance == 0 {
		return nil
	}
	plain := *j
	plain.precision, plain.tune = "", false
	w, err := f.load(&plain, mayInvent, nil)
	if err != nil {
		return err
	}
	j.tolerance, j.sample = f.tolerance, w.inputs
	return w.Close()
}

func (f *inputFlags) load(j *job, mayInvent bool, outputs []string) (*workload, error) {
	feeds, paths, err := f.read(j.model.Inputs(), j.model.OptionalInputs())
	if err != nil {
		return nil, err
	}
	if err := j.checkOutputs(paths, outputs); err != nil {
		return nil, err
	}
	invent := mayInvent && len(paths) == 0
	for _, input := range j.model.Inputs() {
		given, ok := feeds[input.Name]
		switch {
		case !ok && !invent && len(j.outputs) == 0: // a cut may leave an input unread
			return nil, inFile(j.path(), missingInput(input.Name, feeds))
		case ok && j.shapes[input.Name] == nil:
			if shape := given.shape(input.Shape, f.image.Region); shape != nil {
				j.shapes[input.Name] = shape
			}
		}
	}
	for _, input := range j.model.OptionalInputs() {
		if given, ok := feeds[input.Name]; ok && j.shapes[input.Name] == nil {
			if j.shapes[input.Name] = given.shape(input.Shape, f.image.Region); j.shapes[input.Name] == nil {
				j.shapes[input.Name] = input.Shape
			}
		}
	}
	p, err := j.compile()
	if err != nil {
		return nil, err
	}
	if invent {
		return &workload{Program: p, inputs: seededInputs(p.Inputs())}, nil
	}
	w := &workload{Program: p}
	if err := f.fill(w, j, feeds); err != nil {
		p.Close()
		return nil, err
	}
	return w, nil
}

func seededInputs(ports []layoutopt.Port) []*graph.Tensor {
	inputs := make([]*graph.Tensor, len(ports))
	for i, port := range ports {
		inputs[i] = seeded.Tensor(port.Type, i+1)
	}
	return inputs
}

func (f *inputFlags) read(required, optional []model.Input) (feeds map[string]feed, paths []string, err error) {
	var names []string
	for _, input := range slices.Concat(required, optional) {
		names = append(names, input.Name)
	}
	feeds = map[string]feed{}
	for _, argument := range f.arguments {
		name, path, err := splitInput(argument, names)
		if err != nil {
			return nil, nil, err
		}
		read, err := readFeeds(name, path, names, len(required))
		if err != nil {
			return nil, nil, err
		}
		maps.Copy(feeds, read) // a later file overrides an array of an archive
		paths = append(paths, path)
	}
	return feeds, paths, nil
}

// splitInput reads [NAME=]FILE, where either part may hold equals signs of its own.
func splitInput(argument string, names []string) (name, path string, err error) {
	for _, known := range names {
		if rest, found := strings.CutPrefix(argument, known+"="); found && len(known) > len(name) {
			name, path = known, rest
		}
	}
	if name != "" {
		return name, path, nil
	}
	if unknown, _, named := strings.Cut(argument, "="); named {
		if _, err := os.Stat(argument); err != nil {
			return "", "", suggest.Unknown("input", unknown, names)
		}
	}
	return "", argument, nil
}

// readFeeds reads one file. An empty name stands for the archive's own, or for the only input.
// The first so many of names are required.
func readFeeds(name, path string, names []string, required int) (map[string]feed, error) {
	extension := strings.ToLower(filepath.Ext(path))
	switch {
	case name == "" && extension != ".npy" && !isImage(path):
		arrays, err := model.ReadNPZFunc(path, func(key string) bool { return slices.Contains(names, key) })
		feeds := map[string]feed{}
		for key, array := range arrays {
			feeds[key] = feed{path: path, array: array}
		}
		return feeds, err
	case extension == ".npz":
		return nil, fmt.Errorf("%s: an archive names its own arrays, so leave out %q", path, name+"=")
	case name == "" && required != 1:
		return nil, fmt.Errorf("%s: the model has %s, so say which this is: --input NAME=%[1]s", path, words.Plural(required, "input"))
	case name == "":
		name = names[0]
	}
	if extension == ".npy" {
		array, err := model.ReadNPY(path)
		return map[string]feed{name: {path: path, array: array}}, err
	}
	img, err := model.ReadImage(path)
	return map[string]feed{name: {path: path, image: img}}, err
}

// shape returns the shape that the feed gives to an input, or nil if it has no say.
// An image fills an open height and width with its own or its region's, an open channel count with 3, and the batch with 1.
func (f feed) shape(declared formats.Shape, region image.Rectangle) formats.Shape {
	const open = -1
	rank := len(declared)
	switch {
	case f.array != nil:
		return f.array.Shape
	case rank != 3 && rank != 4 || !slices.Contains(declared, open):
		return nil
	}
	size := cmp.Or(region, f.image.Bounds()).Size()
	own := formats.Shape{1, 3, size.Y, size.X}
	isChannels := func(extent int) bool { return extent == 1 || extent == 3 }
	if isChannels(declared[rank-1]) && !isChannels(declared[rank-3]) {
		own = formats.Shape{1, size.Y, size.X, 3}
	}
	own = own[len(own)-rank:]
	for axis, extent := range declared {
		if extent != open {
			own[axis] = extent
		}
	}
	return own
}

func (f *inputFlags) fill(w *workload, j *job, feeds map[string]feed) error {
	for _, port := range w.Graph().Inputs {
		given, ok := feeds[port.Name]
		if !ok {
			return inFile(j.path(), missingInput(port.Name, feeds))
		}
		var t *graph.Tensor
		var err error
		if given.image != nil {
			t, err = f.image.tensor(w, port, given.image)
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

func missingInput(name string, feeds map[string]feed) error {
	others := ""
	if len(feeds) > 0 {
		others = fmt.Sprintf(", only %q", slices.Sorted(maps.Keys(feeds)))
	}
	return fmt.Errorf("input %q was not given%s: add --input %[1]s=FILE", name, others)
}

func (f feed) tensor(v *graph.Value) (*graph.Tensor, error) {
	if err := v.Accepts(f.array); err != nil {
		return nil, err
	}
	logical := graph.Tensor{Type: v.In(formats.NCHW), Data: f.array.Data}
	return logical.To(v.Format), nil
}
