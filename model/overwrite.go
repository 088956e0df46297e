package model

// Saving writes files that the caller did not name. This file keeps those from replacing anyone else's.

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/model/internal/safetensors"
	"github.com/layoutopt/layoutopt/model/internal/schema"
)

var errNotOurs = errors.New("saving would replace this file, which was not saved with that model: move it, or choose another name")

// CheckSave refuses, before any planning, a path at which saving a graph of m would harm another
// file. It is for [SaveONNX] if the path ends in .onnx, and otherwise for [Save].
func (m *Model) CheckSave(path string) (err error) {
	defer panics.Catch(&err)
	if !strings.EqualFold(filepath.Ext(path), ".onnx") {
		return checkSave(path, !m.HasRandomWeights())
	}
	for _, data := range dataFiles(path) {
		for _, input := range m.files {
			if isSameFile(data, input) {
				return inFile(path, fmt.Errorf("writing it would remove the input %s", input))
			}
		}
	}
	return nil
}

func isSameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func checkSave(path string, hasWeights bool) error {
	switch strings.ToLower(filepath.Ext(path)) {
	case weightsExtension:
		return inFile(path, errors.New("that is a name for the weights: end the model's with .yaml"))
	case ".onnx":
		return inFile(path, errors.New("models are saved as YAML, not as ONNX: end the name with .yaml, or use SaveONNX"))
	case ".json":
		return inFile(path, errors.New("models are saved as YAML, not as JSON: end the name with .yaml"))
	}
	if hasWeights && exists(WeightsPath(path)) && !ownsWeights(path) {
		return inFile(WeightsPath(path), errNotOurs)
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// ownsWeights reports whether the weights beside path were saved for a model there: either they say
// so, or they bear no other program's mark and the plan at path names them.
func ownsWeights(path string) bool {
	const headLength = 1 << 16
	var savedFor string
	var head []byte
	ours := false
	peek(WeightsPath(path), func(r io.Reader) { savedFor, ours = safetensors.Model(r) })
	peek(path, func(r io.Reader) { head, _ = io.ReadAll(io.LimitReader(r, headLength)) })
	return ours && (savedFor == filepath.Base(path) || schema.IsPlanOn(head, filepath.Base(WeightsPath(path))))
}

// peek shows read the file at path, if that is a regular one and can be opened.
func peek(path string, read func(io.Reader)) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return
	}
	if f, err := os.Open(path); err == nil {
		read(f)
		_ = f.Close()
	}
}

// dataPath returns where an ONNX model at path keeps external data with that checksum.
func dataPath(path string, checksum uint32) string {
	return fmt.Sprintf("%s.%08x.data", path, checksum)
}

// dataFiles lists the files beside path that are named as its external data is.
func dataFiles(path string) (paths []string) {
	pattern := regexp.MustCompile(`^\.[0-9a-f]{8}\.data$`)
	entries, _ := os.ReadDir(filepath.Dir(path)) // a folder that cannot be listed can still be written to
	for _, entry := range entries {
		if suffix, ok := strings.CutPrefix(entry.Name(), filepath.Base(path)); ok && pattern.MatchString(suffix) {
			paths = append(paths, path+suffix)
		}
	}
	return paths
}

// ownsData reports whether SaveONNX wrote a file for the model at path. Its name then has its checksum.
func ownsData(path, data string) (ours bool) {
	peek(data, func(r io.Reader) {
		checksum := crc32.NewIEEE()
		_, err := io.Copy(checksum, r)
		ours = err == nil && data == dataPath(path, checksum.Sum32())
	})
	return ours
}
