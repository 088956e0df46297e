package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"image"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/base/suggest"
	"github.com/layoutopt/layoutopt/internal/base/words"
	"github.com/layoutopt/layoutopt/model"
	"github.com/layoutopt/layoutopt/model/npy"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/vision"
)

// maxPiped is the most of an archive that is read from a pipe, which has to be held whole.
const maxPiped = 1 << 30

// feed is what one input is given: images, a number, or else an array. That is read only once
// the model is known to take its type.
type feed struct {
	path   string
	images []image.Image
	// isNumber says that path is no file, but the number itself.
	isNumber bool
	graph.Type
	read func() (*graph.Tensor, error)
}

// feedSet is what the --input flags give. A nil one stands for seeded noise.
type feedSet struct {
	// byName has nil for an array of an archive that the model does not take.
	byName map[string]*feed
	files  []*os.File
}

func (s *feedSet) close() {
	if s == nil {
		return
	}
	for _, f := range s.files {
		f.Close()
	}
}

// inputNames lists the required inputs first.
func inputNames(m *model.Model) []string {
	return lists.Map(slices.Concat(m.Inputs(), m.OptionalInputs()), func(input model.Input) string { return input.Name })
}

// splitInput reads [NAME=]FILE, where either part may hold equals signs of its own.
func splitInput(argument string, names []string) (name, path string, err error) {
	for _, known := range names {
		rest, found := strings.CutPrefix(argument, known+"=")
		if found && len(known) > len(name) {
			name, path = known, rest
		}
	}
	if name != "" {
		return name, path, nil
	}
	unknown, _, named := strings.Cut(argument, "=")
	if _, err := os.Stat(argument); err != nil && named {
		return "", "", suggest.Unknown("input", unknown, names)
	}
	return "", argument, nil
}

func extensionOf(path string) string { return strings.ToLower(filepath.Ext(path)) }

// add opens one file. An empty name stands for the archive's own, or for the only input.
func (s *feedSet) add(j *job, name, path string) error {
	extension, required := extensionOf(path), slices.DeleteFunc(j.model.Inputs(), func(in model.Input) bool { return j.constants[in.Name] != nil })
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) && name != "" && isNumber(path) {
		s.byName[name] = &feed{path: path, isNumber: true}
		return nil
	}
	if err != nil {
		return err
	}
	s.files = append(s.files, f)
	switch {
	case name == "" && extension != ".npy" && !isImage(f):
		return s.addArchive(f, inputNames(j.model))
	case extension == ".npz":
		return fmt.Errorf("an archive names its own arrays, so leave out %q", name+"=")
	case name == "" && len(required) != 1:
		return fmt.Errorf("the model has %s, so say which this is: --input NAME=%s", words.Plural(len(required), "input"), path)
	case name == "":
		name = required[0].Name
	}
	if extension != ".npy" {
		img, err := vision.Decode(f, 0)
		if s.byName[name] == nil || s.byName[name].images == nil {
			s.byName[name] = &feed{path: path}
		}
		s.byName[name].images = append(s.byName[name].images, img)
		return err
	}
	array, err := npy.Open(f)
	if err == nil {
		s.byName[name] = arrayFeed(path, array)
	}
	return err
}

func arrayFeed(path string, array *npy.Array) *feed {
	return &feed{path: path, Type: array.Type, read: sync.OnceValues(array.Read)}
}

func (s *feedSet) addArchive(f *os.File, wanted []string) error {
	archive, err := openArchive(f)
	if err != nil {
		return err
	}
	for _, name := range archive.Names() {
		s.byName[name] = nil
		if !slices.Contains(wanted, name) {
			continue
		}
		array, err := archive.Open(name)
		if err != nil {
			return fmt.Errorf("array %q: %w", name, err)
		}
		s.byName[name] = arrayFeed(f.Name(), array)
	}
	return nil
}

func openArchive(f *os.File) (*npy.Archive, error) {
	if info, err := f.Stat(); err == nil && info.Mode().IsRegular() {
		return npy.OpenArchive(f, info.Size())
	}
	data, err := io.ReadAll(io.LimitReader(f, maxPiped+1))
	if len(data) > maxPiped {
		err = fmt.Errorf("an archive from a pipe is limited to %d MiB", maxPiped>>20)
	}
	if err != nil {
		return nil, err
	}
	return npy.OpenArchive(bytes.NewReader(data), int64(len(data)))
}

// shape returns the shape that the feed gives to an input.
// Images fill an open height and width with their own or their region's, an open channel count with 3, and the batch with their count.
func (f *feed) shape(declared formats.Shape, region image.Rectangle) (formats.Shape, error) {
	const open = -1
	rank := len(declared)
	switch {
	case f.isNumber:
		return append(formats.Shape{}, slices.Repeat([]int{1}, rank)...), nil
	case f.images == nil:
		return f.Shape, nil
	case rank != 3 && rank != 4 || !slices.Contains(declared, open):
		return nil, nil
	}
	isChannels := func(extent int) bool { return extent == 1 || extent == 3 }
	var shape formats.Shape
	for _, img := range f.images {
		size := cmp.Or(region, img.Bounds()).Size()
		own := formats.Shape{len(f.images), 3, size.Y, size.X}
		if isChannels(declared[rank-1]) && !isChannels(declared[rank-3]) {
			own = formats.Shape{len(f.images), size.Y, size.X, 3}
		}
		own = own[len(own)-rank:]
		for axis, extent := range declared {
			if extent != open {
				own[axis] = extent
			}
		}
		if shape != nil && !shape.Equal(own) {
			return nil, fmt.Errorf("its pictures differ in size, so give the batch one with --shape, as in %v", shape)
		}
		shape = own
	}
	return shape, nil
}

// tensor returns an array or a number in v's element type and format.
func (f *feed) tensor(v *graph.Value) (*graph.Tensor, error) {
	if f.isNumber {
		return numberTensor(f.path, v.Type)
	}
	if !converts(f.DType, v.DType) || !f.Shape.Equal(v.Shape) {
		return nil, fmt.Errorf("it is %v, want %v %v%s", f.Type, v.DType, v.Shape, suggest.Axes(f.Shape, v.Shape.Equal))
	}
	array, err := f.read()
	if err == nil && f.DType != v.DType {
		array, err = convert(array, v.DType)
	}
	if err != nil {
		return nil, err
	}
	logical := graph.Tensor{Type: v.In(formats.NCHW), Data: array.Data}
	return logical.To(v.Format), nil
}

// converts reports whether an array can feed an input, since NumPy picks the width of floats and integers unasked.
func converts(from, to formats.DType) bool {
	return from == to || from.IsFloat() && to.IsFloat() && min(from.Size(), to.Size()) >= 4 ||
		from.IsInteger() && to.IsInteger() && !from.IsByte() && !to.IsByte()
}

// convert rounds floats, and refuses integers that do not fit.
func convert(array *graph.Tensor, d formats.DType) (*graph.Tensor, error) {
	converted := graph.NewTensor(graph.Type{Encoding: graph.Encoding{DType: d}, Shape: array.Shape})
	if err := (opr.Cast{DType: d}).Eval([]*graph.Tensor{array}, []*graph.Tensor{converted}); err != nil || d.IsFloat() {
		return converted, err
	}
	for i := range array.Shape.Size() {
		if raw.Integer(array.DType, array.Data, i) != raw.Integer(d, converted.Data, i) { // it was saturated
			return nil, fmt.Errorf("it is %v, and its element %d does not fit %v", array.DType, i, d)
		}
	}
	return converted, nil
}
