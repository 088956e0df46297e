package main

import (
	"fmt"
	"image"
	"slices"

	"github.com/layoutopt/layoutopt/graph"
)

// readConstants reads the arguments of --const, as those of --input are read.
func (j *job) readConstants(arguments []string) error {
	j.constants = map[string]*graph.Tensor{}
	names, inputs := inputNames(j.model), slices.Concat(j.model.Inputs(), j.model.OptionalInputs())
	feeds := &feedSet{byName: map[string]*feed{}}
	defer feeds.close()
	for _, argument := range arguments {
		name, path, err := splitInput(argument, names)
		if err != nil {
			return fmt.Errorf("--const: %w", err)
		}
		if name == "" || !isNumber(path) && extensionOf(path) != ".npy" {
			return fmt.Errorf("--const takes NAME=VALUE or NAME=FILE.npy, not %q", argument)
		}
		if err := feeds.add(j, name, path); err != nil {
			return inFile(path, err)
		}
		input, given := inputs[slices.Index(names, name)], feeds.byName[name]
		shape, err := given.shape(input.Shape, image.Rectangle{})
		if err == nil {
			j.constants[name], err = given.tensor(&graph.Value{Type: graph.Type{Encoding: graph.Encoding{DType: input.DType}}.Reshaped(shape...)})
		}
		if err != nil {
			return fmt.Errorf("--const %s: %w", argument, err)
		}
		j.constantFiles = append(j.constantFiles, path)
	}
	return nil
}
