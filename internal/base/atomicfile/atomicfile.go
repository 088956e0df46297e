// Package atomicfile writes files aside and renames them into place, so that an interrupt or
// a full disk leaves either the earlier file or the whole new one.
package atomicfile

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Write replaces the file at path with what write writes. If it fails, the earlier file is
// untouched. A device or a pipe cannot be replaced, and is written to as it is.
func Write(path string, write func(io.Writer) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return blame(path, err)
		}
		return blame(path, cmp.Or(fill(f, write), f.Close()))
	}
	draft, err := NewDraft(path, write)
	if err != nil {
		return err
	}
	defer draft.Discard()
	return draft.Commit()
}

// Draft is a file that is complete and on disk, but not yet in place.
type Draft struct {
	path   string // as the caller named it
	target string // with links followed
	aside  string
}

// NewDraft writes the next contents of path to a hidden file beside it, with the
// permissions of the file that it is to replace. The caller must Commit or Discard it.
func NewDraft(path string, write func(io.Writer) error) (*Draft, error) {
	d := &Draft{path: path, target: path}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		d.target = target
	}
	earlier, err := os.Stat(d.target)
	if err == nil && !earlier.Mode().IsRegular() {
		return nil, blame(path, errors.New("it is not a regular file"))
	}
	d.aside = filepath.Join(filepath.Dir(d.target), "."+rand.Text()+".tmp")
	f, err := os.OpenFile(d.aside, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, blame(path, err)
	}
	if earlier != nil {
		_ = f.Chmod(earlier.Mode().Perm()) // some file systems have no permissions
	}
	if err := cmp.Or(fill(f, write), f.Sync(), f.Close()); err != nil {
		d.Discard()
		return nil, blame(path, err)
	}
	return d, nil
}

// Aside returns where the draft lies until it is committed.
func (d *Draft) Aside() string { return d.aside }

// Commit puts the draft in place.
func (d *Draft) Commit() error { return blame(d.path, os.Rename(d.aside, d.target)) }

// Discard removes the draft. After Commit it does nothing.
func (d *Draft) Discard() { _ = os.Remove(d.aside) }

func fill(f *os.File, write func(io.Writer) error) error {
	w := bufio.NewWriter(f)
	if err := write(w); err != nil {
		return err
	}
	return w.Flush()
}

// blame names the file that the caller asked for, rather than the one aside.
func blame(path string, err error) error {
	switch cause := err.(type) {
	case nil:
		return nil
	case *fs.PathError:
		err = cause.Err
	case *os.LinkError:
		err = cause.Err
	}
	return &fs.PathError{Op: "write", Path: path, Err: err}
}
