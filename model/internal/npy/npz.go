package npy

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/model/internal/stored"
)

const (
	extension = ".npy"
	// maxInflation is the most that deflate can compress.
	maxInflation = 1032
)

// ReadArchive returns the arrays in the npz file r, which holds size bytes.
// One that is not wanted is nil.
func ReadArchive(r io.ReaderAt, size int64, wanted func(name string) bool, budget *stored.Budget) (map[string]*graph.Tensor, error) {
	archive, err := zip.NewReader(r, size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // the names are tensors', and never used as paths
		return nil, notNumPy(io.NewSectionReader(r, 0, size), "npz")
	}
	arrays := make(map[string]*graph.Tensor, len(archive.File))
	for _, f := range archive.File {
		name := strings.TrimSuffix(f.Name, extension)
		switch {
		case strings.HasSuffix(f.Name, "/") || strings.HasPrefix(f.Name, "__MACOSX/"):
			continue // left by zipping a folder
		case !wanted(name):
			arrays[name] = nil
		case arrays[name] != nil:
			err = errors.New("it is listed twice")
		case f.UncompressedSize64/maxInflation > uint64(size):
			err = fmt.Errorf("it claims %d bytes, more than the archive can hold", f.UncompressedSize64)
		default:
			arrays[name], err = readMember(f, budget)
		}
		if err != nil {
			return nil, fmt.Errorf("array %q: %w", name, err)
		}
	}
	return arrays, nil
}

func readMember(f *zip.File, budget *stored.Budget) (*graph.Tensor, error) {
	r, err := f.Open()
	if err != nil {
		return nil, err
	}
	t, err := Read(r, int64(f.UncompressedSize64), budget)
	if err != nil {
		return nil, err
	}
	if _, err := io.Copy(io.Discard, r); err != nil { // the checksum is tested at the end
		return nil, err
	}
	return t, r.Close()
}

// WriteArchive writes arrays as an npz file, in the order of their names.
func WriteArchive(w io.Writer, arrays map[string]*graph.Tensor) error {
	archive := zip.NewWriter(w)
	for _, name := range slices.Sorted(maps.Keys(arrays)) {
		if err := writeMember(archive, name, arrays[name]); err != nil {
			return fmt.Errorf("array %q: %w", name, err)
		}
	}
	return archive.Close()
}

func writeMember(archive *zip.Writer, name string, t *graph.Tensor) error {
	if err := t.Validate(); err != nil {
		return err
	}
	w, err := archive.CreateHeader(&zip.FileHeader{Name: name + extension, Method: zip.Store})
	if err != nil {
		return err
	}
	return Write(w, t)
}
