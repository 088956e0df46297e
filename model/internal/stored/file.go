package stored

// File is a file of weights beside a model.
type File struct {
	Size int64
	// Bytes returns the contents, which are read only once and must not be changed.
	Bytes func() ([]byte, error)
}

// Opener finds the file that a model names.
type Opener func(name string) (File, error)
