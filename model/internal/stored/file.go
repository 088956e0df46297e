package stored

import (
	"bytes"
	"errors"
)

// File is a file of weights beside a model.
type File struct {
	Size int64
	// Bytes returns the contents, which are read only once and must not be changed.
	Bytes func() ([]byte, error)
}

// Opener finds the file that a model names.
type Opener func(name string) (File, error)

// Placeholder returns an error if data is one of the things that take a file's place when a download goes wrong.
func Placeholder(data []byte) error {
	head := bytes.ToLower(bytes.TrimLeft(data[:min(len(data), 256)], "\ufeff \t\r\n"))
	switch {
	case len(data) == 0:
		return errors.New("the file is empty")
	case bytes.HasPrefix(head, []byte("version https://git-lfs")):
		return errors.New("this is a Git LFS pointer, not the file itself: fetch it with `git lfs pull`")
	case bytes.HasPrefix(head, []byte("<!doctype html")), bytes.HasPrefix(head, []byte("<html")):
		return errors.New("this is a web page, not the file itself: download the raw file")
	}
	return nil
}
