// Package codegen turns pipelines of tasks into machine code, and into the calls that run it.
//
// A task is split into tiles: one for each thread (partition.go), a few rows at a time where stages
// are fused (fusion.go), and small enough that no call holds up the collector (pipeline.go).
// A generator sees only a tile, and writes a routine with every count and stride built in.
// Tiles that are alike share a routine.
//
// Each generator's file opens with the loop nest that it emits, and registers it for its families.
// All end in the same epilogue, which applies the post-ops in registers and stores the results.
package codegen

import (
	"errors"
	"time"
	"unsafe"

	"github.com/layoutopt/layoutopt/internal/base/pages"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/jit"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// The buffers that a program brings with it. The caller numbers its own from FirstBuffer on.
const (
	constants task.Buffer = iota + 1
	scratch
	FirstBuffer
)

// Program is compiled steps. It never changes, so any number of goroutines can run it.
type Program struct {
	calls     callTable
	constants []byte
	scratch   int
	// assumptions is what the code takes for granted about the values of the constants.
	assumptions []bool
	pages       *jit.Pages
	entries     []jit.Entry
	// chunks is what it uses of a store.
	store  *Store
	chunks []*chunk
	// emulated, in tests, stands in for entries.
	emulated []func(asm.Args) error
}

// ScratchBytes returns the memory that each thread needs to itself.
func (p *Program) ScratchBytes() int { return p.scratch }

// Attach completes one thread's table of buffers.
func (p *Program) Attach(buffers [][]byte, ownScratch []byte) {
	buffers[constants], buffers[scratch] = p.constants, ownScratch
}

// Parts returns how many parts a step has. They can run at the same time.
func (p *Program) Parts(step int) int { return int(p.calls.steps[step+1] - p.calls.steps[step]) }

// Run does one part of a step. Each buffer must hold all the views that lie in it.
// If spent is not nil, each stage's time is added to its entry.
func (p *Program) Run(step, part int, buffers [][]byte, spent []time.Duration) error {
	var args asm.Args
	var start time.Time
	var before time.Duration
	if spent != nil {
		start = time.Now()
	}
	calls := p.calls.of(step, part)
	for i := range calls {
		c := &calls[i]
		for j, a := range p.calls.args[c.firstArg:][:c.args] {
			if buffer, offset := a.unpack(); buffer < 0 {
				args[j] = unsafe.Pointer(&p.chunks[^buffer].filters[offset])
			} else {
				args[j] = unsafe.Pointer(&buffers[buffer][offset])
			}
		}
		var err error
		switch {
		case c.routine < 0:
			inGo := &p.calls.inGo[^c.routine]
			err = inGo.code(buffers, buffers[scratch][inGo.scratch:])
		case p.emulated != nil:
			err = p.emulated[c.routine](args)
		default:
			jit.Call(p.entries[c.routine], &args)
		}
		if err != nil {
			return err
		}
		if spent != nil && (i+1 == len(calls) || calls[i+1].stage != c.stage) {
			now := time.Since(start)
			spent[c.stage], before = spent[c.stage]+now-before, now
		}
	}
	return nil
}

// Close frees the code and the constants. Nothing may be running.
func (p *Program) Close() error {
	err := errors.Join(pages.Free(p.constants), p.release())
	if p.pages != nil {
		err = errors.Join(err, p.pages.Close())
	}
	p.constants, p.pages = nil, nil
	return err
}
