package model

import (
	"hash/crc32"
	"io"
	"math"
	"os"
	"path/filepath"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/atomicfile"
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/model/internal/export"
)

// SaveONNX writes g as an ONNX model at path. Every tensor has the shape in which it lies in memory, ports included.
//
// A graph with no plan, or one planned for the onnx target, becomes standard operators. Any other plan
// becomes a call of a model-local function for each node, with its format and kernel as attributes and a
// body in standard operators. [Open] reads that back as the plan.
//
// Random weights are marked as such in the metadata.
// A model of over 2 GB gets its weights in a file beside it, named PATH.CHECKSUM.data.
// If saving fails or is interrupted, path holds the earlier model or the new one, with its own weights.
func SaveONNX(path string, g *graph.Graph) (err error) {
	defer panics.Catch(&err)
	return saveONNX(path, g, math.MaxInt32)
}

// saveONNX keeps the weights inside a model of up to that size.
func saveONNX(path string, g *graph.Graph, largest int64) error {
	file, err := export.New(g)
	if err != nil {
		return inFile(path, err)
	}
	data, location := "", ""
	if file.Size() > largest {
		// With its contents in its name, new data never replaces what the earlier model names.
		checksum := crc32.NewIEEE()
		if err := file.WriteData(checksum); err != nil {
			return err
		}
		data = dataPath(path, checksum.Sum32())
		location = filepath.Base(data)
		if exists(data) && !ownsData(path, data) {
			return inFile(data, errNotOurs)
		}
		if err := atomicfile.Write(data, file.WriteData); err != nil {
			return err
		}
	}
	if err := atomicfile.Write(path, func(w io.Writer) error { return file.Write(w, location) }); err != nil {
		return err
	}
	for _, earlier := range dataFiles(path) {
		if earlier != data && ownsData(path, earlier) {
			_ = os.Remove(earlier)
		}
	}
	return nil
}
