package model

import (
	"bytes"
	"io"
	"os"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/atomicfile"
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/model/internal/npy"
	"github.com/layoutopt/layoutopt/model/internal/stored"
)

// maxPiped is the most that is read from a pipe or a device, whose size cannot be known first.
const maxPiped = 1 << 30

// ReadNPY reads one NumPy array, in either byte order and either axis order, as a row-major tensor.
// Float64 becomes float32, 16-bit integers int32, and wider unsigned ones int64.
func ReadNPY(path string) (_ *graph.Tensor, err error) {
	defer panics.Catch(&err)
	return readFile(path, func(r *io.SectionReader) (*graph.Tensor, error) {
		return npy.Read(r, r.Size(), stored.NewBudget(0))
	})
}

// ReadNPZ reads an archive of named NumPy arrays, compressed or not, as ReadNPY reads one.
func ReadNPZ(path string) (map[string]*graph.Tensor, error) {
	return ReadNPZFunc(path, func(string) bool { return true })
}

// ReadNPZFunc is ReadNPZ for the arrays whose names are wanted. The others are not read, so they
// may hold strings or objects, and are nil in the result.
func ReadNPZFunc(path string, wanted func(name string) bool) (_ map[string]*graph.Tensor, err error) {
	defer panics.Catch(&err)
	return readFile(path, func(r *io.SectionReader) (map[string]*graph.Tensor, error) {
		return npy.ReadArchive(r, r.Size(), wanted, stored.NewBudget(0))
	})
}

// WriteNPZ writes tensors as NumPy arrays, row-major whatever their formats.
// If it fails, an earlier file at path is untouched.
func WriteNPZ(path string, tensors map[string]*graph.Tensor) (err error) {
	defer panics.Catch(&err)
	return atomicfile.Write(path, func(w io.Writer) error { return npy.WriteArchive(w, tensors) })
}

// readFile gives read the whole of a file, and names that in any error.
func readFile[T any](path string, read func(*io.SectionReader) (T, error)) (result T, err error) {
	defer func() { err = inFile(path, err) }()
	f, err := os.Open(path)
	if err != nil {
		return result, err
	}
	defer func() { _ = f.Close() }()
	if info, err := f.Stat(); err == nil && info.Mode().IsRegular() {
		return read(io.NewSectionReader(f, 0, info.Size()))
	}
	data, err := io.ReadAll(io.LimitReader(f, maxPiped))
	if err != nil {
		return result, err
	}
	return read(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
}
