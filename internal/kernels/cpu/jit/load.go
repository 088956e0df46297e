package jit

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/layoutopt/layoutopt/internal/base/pages"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm/routine"
)

// Entry is where a loaded routine starts. It is valid until its Pages are closed.
type Entry struct{ code *byte }

// Pages is executable memory that holds routines.
type Pages struct {
	memory []byte
	starts []int
}

// Load copies routines to fresh pages, which are first writable and then executable, never both.
// It fails on a system that refuses executable pages, and on an architecture that Call does not know.
func Load(routines [][]byte) (*Pages, error) {
	if !canCall || !pages.CanProtect {
		return nil, fmt.Errorf("loading code on %s/%s: %w", runtime.GOOS, runtime.GOARCH, errors.ErrUnsupported)
	}
	starts, size := make([]int, len(routines)), 0
	for i, code := range routines {
		if len(code) == 0 {
			return nil, fmt.Errorf("loading code: routine %d is empty", i)
		}
		starts[i] = size
		size = routine.Align(size + len(code))
	}
	memory, err := pages.Alloc(size)
	if err != nil {
		return nil, fmt.Errorf("loading code: %w", err)
	}
	pages.Populate(memory, 0, size)
	for i, code := range routines {
		copy(memory[starts[i]:], code)
	}
	if err = pages.Protect(memory, pages.Execute); err == nil {
		err = syncInstructionCache(memory)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("making pages executable: %w", err), pages.Free(memory))
	}
	return &Pages{memory, starts}, nil
}

// Entry returns the entry of routine i. It panics once p is closed.
func (p *Pages) Entry(i int) Entry { return Entry{&p.memory[p.starts[i]]} }

// Bytes returns the size of the pages.
func (p *Pages) Bytes() int { return len(p.memory) }

// Close frees the pages, in which nothing may be running. Closing them again does nothing.
func (p *Pages) Close() error {
	memory := p.memory
	p.memory = nil
	return pages.Free(memory)
}
