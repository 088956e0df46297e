package gpu

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"

	"github.com/layoutopt/layoutopt/formats"
)

// Constant is data that kernels only read: weights, a table or an operand.
type Constant struct {
	// Data is never empty: drivers refuse to allocate nothing.
	Data []byte
	// Image is zero unless the data is the texels of one.
	Image Image
}

// Image describes a two-dimensional OpenCL image, four floats to a texel.
type Image struct {
	DType         formats.DType
	Width, Height int
}

// constantStore holds each constant on a device once, for as long as a program reads it. So the
// programs of one model at many shapes share their weights, wherever their kernels pack them alike.
type constantStore struct {
	mu   sync.Mutex
	held map[constantKey]*heldConstant
}

type constantKey struct {
	digest [sha256.Size]byte
	image  Image
}

type heldConstant struct {
	Buffer
	readers int
}

// newModule gives a plan its constants, and makes its module. Releasing what it returns undoes both.
func (d *Device) newModule(p *Plan, code map[string]Code) (_ Module, held Resources, err error) {
	buffers := make([]Buffer, len(p.Constants))
	for i, c := range p.Constants {
		key := constantKey{sha256.Sum256(c.Data), c.Image}
		if buffers[i], err = d.constants.acquire(d.Driver, key, c); err != nil {
			return nil, nil, errors.Join(fmt.Errorf("uploading a constant: %w", err), held.Release())
		}
		held = append(held, func() error { return d.constants.release(key) })
	}
	module, err := d.NewModule(p, code, buffers)
	if err != nil {
		return nil, nil, errors.Join(err, held.Release())
	}
	return module, held, nil
}

func (s *constantStore) acquire(d Driver, key constantKey, c Constant) (Buffer, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.held[key] == nil {
		buffer, err := d.Upload(c)
		if err != nil {
			return nil, err
		}
		s.held[key] = &heldConstant{Buffer: buffer}
	}
	s.held[key].readers++
	return s.held[key].Buffer, nil
}

func (s *constantStore) release(key constantKey) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.held[key]
	c.readers--
	if c.readers > 0 {
		return nil
	}
	delete(s.held, key)
	return c.Close()
}
