package raw

import "fmt"

// An IndexError says that a run met an index, in a tensor, that points outside another.
type IndexError struct{ error }

// IndexErrorf returns one whose text is as fmt.Errorf makes it.
func IndexErrorf(format string, args ...any) error { return IndexError{fmt.Errorf(format, args...)} }
