package model

import (
	"io/fs"

	"github.com/layoutopt/layoutopt/internal/base/words"
)

// fileError is a fault in a file. It is one line, whatever the file's names and values hold.
type fileError struct {
	file string // empty for one in memory
	err  error
}

func (e fileError) Error() string {
	if e.file == "" {
		return words.Printable(e.err.Error())
	}
	return words.Printable(e.file + ": " + e.err.Error())
}

func (e fileError) Unwrap() error { return e.err }

// inFile names the file that err is about, once.
func inFile(name string, err error) error {
	if fault, ok := err.(*fs.PathError); ok {
		err = fault.Err
	}
	if err == nil {
		return nil
	}
	return fileError{name, err}
}
