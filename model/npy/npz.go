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
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/internal/base/suggest"
)

const extension = ".npy"

// Archive is an npz file, compressed or not. Only the arrays that are opened are read, so the others may hold anything.
type Archive struct{ members map[string]*zip.File }

// OpenArchive lists the arrays in r, which holds size bytes.
func OpenArchive(r io.ReaderAt, size int64) (_ *Archive, err error) {
	defer panics.Catch(&err)
	if r == nil {
		return nil, errors.New("the reader is nil")
	}
	listing, err := zip.NewReader(r, size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // the names are tensors', and never used as paths
		return nil, notNumPy(io.NewSectionReader(r, 0, size), "npz")
	}
	a := &Archive{map[string]*zip.File{}}
	for _, f := range listing.File {
		name := strings.TrimSuffix(f.Name, extension)
		switch {
		case strings.HasSuffix(f.Name, "/") || strings.HasPrefix(f.Name, "__MACOSX/"): // left by zipping a folder
		case a.members[name] != nil:
			return nil, fmt.Errorf("array %q is listed twice", name)
		default:
			a.members[name] = f
		}
	}
	return a, nil
}

// Names returns those of the arrays, sorted.
func (a *Archive) Names() []string { return slices.Sorted(maps.Keys(a.members)) }

// Open reads the header of one array.
func (a *Archive) Open(name string) (_ *Array, err error) {
	defer panics.Catch(&err)
	if a.members[name] == nil {
		return nil, suggest.Unknown("array", name, a.Names())
	}
	r, err := a.members[name].Open()
	if err != nil {
		return nil, err
	}
	return Open(r)
}

// WriteArchive writes arrays as an npz file, in the order of their names.
func WriteArchive(w io.Writer, arrays map[string]*graph.Tensor) (err error) {
	defer panics.Catch(&err)
	archive := zip.NewWriter(w)
	for _, name := range slices.Sorted(maps.Keys(arrays)) {
		if err := writeMember(archive, name, arrays[name]); err != nil {
			return fmt.Errorf("array %q: %w", name, err)
		}
	}
	return archive.Close()
}

func writeMember(archive *zip.Writer, name string, t *graph.Tensor) error {
	w, err := archive.CreateHeader(&zip.FileHeader{Name: name + extension, Method: zip.Store})
	if err != nil {
		return err
	}
	return Write(w, t)
}
