// Package codegen turns pipelines of tasks into machine code, and into the calls that run it.
//
// A task is split into tiles: one for each thread (partition.go), a few rows at a time where stages
// are fused (fusion.go), and small enough that no call holds up the collector (pipeline.go).
// A generator sees only a tile, and writes a routine with every count and stride built in, or
// with those that depend on the shape left open (open.go).
// Tiles that are alike share a routine.
//
// Each generator's file opens with the loop nest that it emits, and registers it for its families.
// All end in the same epilogue, which applies the post-ops in registers and stores the results.
package codegen

import (
	"errors"
	"reflect"
	"time"
	"unsafe"

	"github.com/layoutopt/layoutopt/internal/base/pages"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/jit"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// The buffers that a program brings with it. The caller numbers its own from FirstBuffer on.
const (
	constants   = task.Scratch - 1
	scratch     = task.Scratch
	FirstBuffer = task.Scratch + 1
)

// Program is compiled steps. It never changes, so any number of goroutines can run it.
type Program struct {
	calls     callTable
	constants []byte
	unpacked  []pendingConstant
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

// OwnBytes returns about how much it holds beside what is in its store.
func (p *Program) OwnBytes() int {
	t := &p.calls
	return len(p.constants) + bytesOf(t.calls) + bytesOf(t.args) + bytesOf(t.numbers) + bytesOf(t.inGo) + bytesOf(p.entries) + bytesOf(p.chunks)
}

func bytesOf[T any](list []T) int { return cap(list) * int(reflect.TypeFor[T]().Size()) }

// Attach completes one thread's table of buffers.
func (p *Program) Attach(buffers [][]byte, ownScratch []byte) {
	buffers[constants], buffers[scratch] = p.constants, ownScratch
}

// Parts returns how many parts a step has. They can run at the same time.
func (p *Program) Parts(step int) int { return int(p.calls.steps[step+1] - p.calls.steps[step]) }

// Run does one part of a step. Each buffer must hold all the views that lie in it.
// If spent is not nil, each stage's time is added to its entry.
func (p *Program) Run(step, part int, buffers [][]byte, spent []time.Duration) error {
	e := execution{Program: p, buffers: buffers, spent: spent}
	if spent != nil {
		e.last = time.Now()
	}
	return e.run(p.calls.of(step, part))
}

// execution is one thread's way through a part of a step.
type execution struct {
	*Program
	buffers [][]byte
	args    asm.Args
	// loops holds the trip of each loop that it is in, and where in the numbers an argument's step is, less that argument's index.
	loops [maxLoopDepth]struct{ trip, steps int }
	depth int
	spent []time.Duration
	last  time.Time
}

func (e *execution) run(calls []packedCall) (err error) {
	for i := 0; i < len(calls) && err == nil; i++ {
		c := &calls[i]
		switch {
		case c.routine == loopHead:
			err = e.loop(c, calls[i+1:][:c.args])
			i += int(c.args)
		case c.routine < 0:
			err = e.callGo(&e.calls.inGo[^c.routine])
		case e.emulated != nil:
			e.setArgs(c)
			err = e.emulated[c.routine](e.args)
		default:
			e.setArgs(c)
			jit.Call(e.entries[c.routine], &e.args)
		}
		if e.spent != nil && e.depth == 0 && (i+1 == len(calls) || calls[i+1].stage != c.stage) {
			now := time.Now()
			e.spent[c.stage], e.last = e.spent[c.stage]+now.Sub(e.last), now
		}
	}
	return err
}

func (e *execution) loop(head *packedCall, body []packedCall) (err error) {
	loop := &e.loops[e.depth]
	loop.steps = int(head.firstNumber + 1 - head.firstArg)
	e.depth++
	for loop.trip = 0; loop.trip < e.calls.numbers[head.firstNumber] && err == nil; loop.trip++ {
		err = e.run(body)
	}
	e.depth--
	return err
}

func (e *execution) callGo(c *goCall) error {
	if c.code == nil {
		return c.byTrip(e.loops[e.depth-1].trip, e.buffers, e.buffers[scratch][c.scratch:])
	}
	return c.code(e.buffers, e.buffers[scratch][c.scratch:])
}

func (e *execution) setArgs(c *packedCall) {
	for j, a := range e.calls.args[c.firstArg:][:c.args] {
		buffer, offset := a.unpack()
		for _, loop := range e.loops[:e.depth] {
			offset += loop.trip * e.calls.numbers[loop.steps+int(c.firstArg)+j]
		}
		if buffer < 0 {
			e.args[j] = unsafe.Pointer(&e.chunks[^buffer].filters[offset])
		} else {
			e.args[j] = unsafe.Pointer(&e.buffers[buffer][offset])
		}
	}
	e.args[asm.NumbersArg] = unsafe.Pointer(&e.calls.numbers[c.firstNumber])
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
