package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// readFile parses the file at path, and names it in any error.
func readFile[T any](path string, parse func(io.Reader) (*T, error)) (*T, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, inFile(path, err)
	}
	defer f.Close()
	parsed, err := parse(f)
	return parsed, inFile(path, err)
}

// inFile names a file in an error, unless there is none.
func inFile(path string, err error) error {
	if err == nil {
		return nil
	}
	if fault, ok := errors.AsType[*fs.PathError](err); ok {
		err = fault.Err
	}
	return fmt.Errorf("%s: %w", path, err)
}

// checkOutputs refuses, before any work is done, an output that cannot be written or that would
// overwrite the job's own files, another input or another output. Empty paths are not in use.
func (j *job) checkOutputs(inputs, outputs []string) error {
	inputs = slices.Concat(j.model.Files(), inputs, j.constantFiles, []string{j.context, j.costs})
	outputs = append(outputs, j.profile) // even without --tune, one that looks damaged is set aside
	for i, output := range outputs {
		if output == "" {
			continue
		}
		info, err := os.Stat(output)
		switch {
		case err == nil && info.IsDir():
			return fmt.Errorf("%s: it is a folder", output)
		case err == nil && !info.Mode().IsRegular():
			continue // a device or a pipe loses nothing
		}
		overwrites := func(path string) bool { return path != "" && sameFile(output, path) }
		at := slices.IndexFunc(inputs, overwrites)
		if at >= 0 {
			return fmt.Errorf("%s: writing it would overwrite the input %s", output, inputs[at])
		}
		at = slices.IndexFunc(outputs[:i], overwrites)
		if at >= 0 {
			return fmt.Errorf("%s: writing it would overwrite the other output %s", output, outputs[at])
		}
		// The tuner makes the profile's folder itself.
		if info, err := os.Stat(filepath.Dir(output)); output != j.profile && (err != nil || !info.IsDir()) {
			return fmt.Errorf("%s: there is no folder %s", output, filepath.Dir(output))
		}
	}
	return nil
}

// sameFile sees through links, also for files that are yet to be made.
func sameFile(a, b string) bool {
	same := func(a, b string) bool {
		infoA, errA := os.Stat(a)
		infoB, errB := os.Stat(b)
		return errA == nil && errB == nil && os.SameFile(infoA, infoB)
	}
	return same(a, b) || filepath.Base(a) == filepath.Base(b) && same(filepath.Dir(a), filepath.Dir(b))
}
