// Package download names the files that a failed download leaves.
package download

import (
	"bytes"
	"errors"
)

// Check returns an error if data is one of the things that take a file's place when a download goes wrong.
func Check(data []byte) error {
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
