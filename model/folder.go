package model

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"github.com/layoutopt/layoutopt/internal/base/download"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/model/internal/stored"
)

const (
	// sniffLength is enough of a file to tell its format, and headLength to tell a failed download.
	sniffLength, headLength = 64, 256
	// maxONNX is the most that a protobuf message can be, or that a 32-bit process can hold.
	maxONNX = min(math.MaxInt32, math.MaxInt/2)
	// eagerWeights is the largest weights file that is read at once. A larger one waits until
	// a memory limit has allowed it.
	eagerWeights = 256 << 20
)

var errOutside = errors.New("it lies outside the model's folder")

// folder is where a model and its weights lie.
type folder interface {
	fs.StatFS
	// locate returns the path of a file, given its clean name within the model's folder.
	locate(name string) (string, error)
}

// hostFolder takes the paths of the operating system.
type hostFolder struct{ model string }

func (hostFolder) Open(path string) (fs.File, error) { return os.Open(path) }

func (hostFolder) Stat(path string) (fs.FileInfo, error) { return os.Stat(path) }

// locate follows a link only within the folder, or within the one that the model is itself a link into, as in a download cache.
func (f hostFolder) locate(name string) (string, error) {
	if !filepath.IsLocal(name) {
		return "", errOutside
	}
	path := filepath.Join(filepath.Dir(f.model), name)
	target, err := resolve(path)
	if err != nil {
		return "", err
	}
	folder, _ := resolve(filepath.Dir(f.model))
	model, _ := resolve(f.model)
	for _, allowed := range []string{folder, filepath.Dir(model)} {
		if relative, err := filepath.Rel(allowed, target); err == nil && filepath.IsLocal(relative) {
			return path, nil
		}
	}
	return "", errOutside
}

func resolve(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

type fsFolder struct {
	fs.FS
	model string
}

func (f fsFolder) Stat(name string) (fs.FileInfo, error) { return fs.Stat(f.FS, name) }

func (f fsFolder) locate(name string) (string, error) {
	if !fs.ValidPath(name) {
		return "", errOutside
	}
	return path.Join(path.Dir(f.model), name), nil
}

func readModel(in folder, name string, open stored.Opener) (source, error) {
	f, err := in.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return parse(f, 0, open)
	}
	return parse(f, info.Size(), open)
}

// openWeights opens a file that a model names, and returns its path too.
func openWeights(in folder, name string) (location string, file stored.File, err error) {
	defer func() { err = inFile(fmt.Sprintf("%q", name), err) }()
	if location, err = in.locate(path.Clean(strings.ReplaceAll(name, `\`, "/"))); err != nil {
		return "", file, err
	}
	info, err := in.Stat(location)
	if err != nil {
		return "", file, err
	}
	if !info.Mode().IsRegular() {
		return "", file, errors.New("it is not a regular file")
	}
	file = stored.File{Size: info.Size(), Bytes: sync.OnceValues(func() ([]byte, error) { return readWeights(in, location, info) })}
	if file.Size <= eagerWeights {
		_, err = file.Bytes()
	}
	return location, file, err
}

// readWeights refuses a file that is no longer the one that was found.
func readWeights(in folder, name string, found fs.FileInfo) ([]byte, error) {
	size := found.Size()
	if size > math.MaxInt/2 {
		return nil, errors.New("the file is too large for this process")
	}
	f, err := in.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	if now, err := f.Stat(); err != nil || now.Size() != size || !now.ModTime().Equal(found.ModTime()) {
		return nil, cmp.Or(err, errors.New("the weights file has changed since the model was loaded: load it again"))
	}
	data := raw.Weights(int(size))
	if _, err := io.ReadFull(f, data); err != nil {
		return nil, err
	}
	return data, download.Check(data)
}
