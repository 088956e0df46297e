// Package atomicfile writes files aside and renames them into place, so that an interrupt or
// a full disk leaves either the earlier file or the whole new one.
package atomicfile

import (
	"bufio"
	"cmp"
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
			return writeError(path, err)
		}
		return writeError(path, cmp.Or(fill(f, write), f.Close()))
	}
	draft, err := NewDraft(path, write)
	if err != nil {
		return err
	}
	defer draft.Discard()
	return draft.Commit()
}

const draftExtension = ".tmp"

// Draft is a file that is complete and on disk, but not yet in place.
type Draft struct {
	path   string // as the caller named it
	target string // with links followed
	aside  string
	// release lets Sweep have the draft.
	release func()
}

// NewDraft writes the next contents of path to a hidden file beside it, with the
// permissions of the file that it is to replace. The caller must Discard it, after any Commit.
// Drafts of path that a killed process left are removed.
func NewDraft(path string, write func(io.Writer) error) (*Draft, error) {
	d := &Draft{path: path, target: path}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		d.target = target
	}
	earlier, err := os.Stat(d.target)
	if err == nil && !earlier.Mode().IsRegular() {
		return nil, writeError(path, errors.New("it is not a regular file"))
	}
	Sweep(d.target, draftExtension)
	f, err := d.create()
	if err != nil {
		return nil, writeError(path, err)
	}
	if earlier != nil {
		_ = f.Chmod(earlier.Mode().Perm()) // some file systems have no permissions
	}
	if err := cmp.Or(fill(f, write), f.Sync(), f.Close()); err != nil {
		d.Discard()
		return nil, writeError(path, err)
	}
	return d, nil
}

// create makes the hidden file and holds it. It starts over if another writer's Sweep comes between the two.
func (d *Draft) create() (*os.File, error) {
	for {
		d.aside = Hidden(d.target, draftExtension)
		f, err := os.OpenFile(d.aside, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if err != nil {
			return nil, err
		}
		release, taken := hold(d.aside)
		if _, err := os.Stat(d.aside); !taken && !errors.Is(err, fs.ErrNotExist) {
			d.release = release
			return f, nil
		}
		release()
		_ = f.Close()
	}
}

// Aside returns where the draft lies until it is committed.
func (d *Draft) Aside() string { return d.aside }

// Commit puts the draft in place.
func (d *Draft) Commit() error { return writeError(d.path, os.Rename(d.aside, d.target)) }

// Discard removes the draft, unless it has been committed, and lets go of it.
func (d *Draft) Discard() {
	_ = os.Remove(d.aside)
	d.release()
}

func fill(f *os.File, write func(io.Writer) error) error {
	w := bufio.NewWriter(f)
	if err := write(w); err != nil {
		return err
	}
	return w.Flush()
}

// writeError names the file that the caller asked for, rather than the one aside.
func writeError(path string, err error) error {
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
