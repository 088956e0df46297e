// Package emulator executes the routines of package x86 on any host, so that tests can cover
// instruction sets that the processor lacks. It shares no code with the encoder: the bytes
// mean what golang.org/x/arch says they do.
//
// It works on real memory, and touches only the bytes that a processor would.
package emulator

import (
	"encoding/binary"
	"fmt"
	"runtime"
	"runtime/debug"
	"unsafe"

	"golang.org/x/arch/x86/x86asm"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
)

// Routine is a decoded routine. It can be run by several goroutines at once.
type Routine struct {
	code  []byte // the steps hold addresses in it
	steps []decoded
}

// Run compiles a routine and runs it once.
func Run(code []byte, args *asm.Args) error {
	r, err := Compile(code)
	if err != nil {
		return err
	}
	return r.Run(args)
}

// machine is the state of the processor.
type machine struct {
	vectors [32]vector
	masks   [8]uint64
	tmms    *[8]tmm // nil unless they are configured
	// generals ends with a register that is always zero, the base of absolute addresses.
	generals [absolute + 1]uint64
	zero     bool // the only flag that a routine tests
	next     int  // index of a step

	// Holding args here makes it escape with all that it points to, so none of that is on
	// a stack, which might move.
	args     *asm.Args
	argWords [8 * len(asm.Args{})]byte

	loaded, result vector
	sources        sources
}

// misaligned is the panic for an operand that SSE needs aligned.
type misaligned uint64

func (m misaligned) Addr() uintptr { return uintptr(m) }

// Run executes r. An access on which a processor would fault is an error.
func (r *Routine) Run(args *asm.Args) (err error) {
	m := newMachine(args)
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch p := recover().(type) {
		case nil:
		case interface{ Addr() uintptr }:
			s := &r.steps[m.next-1]
			inst, _ := Decode(r.code[s.at:])
			err = fmt.Errorf("emulator: %v at byte %d faults on address %#x", inst, s.at, p.Addr())
		case undefined:
			err = fmt.Errorf("emulator: %s at byte %d", p, r.steps[m.next-1].at)
		default:
			panic(p)
		}
	}()
	for m.next < len(r.steps) {
		s := &r.steps[m.next]
		m.next++
		s.execute(m, s)
	}
	runtime.KeepAlive(r)
	return nil
}

// newMachine fills the registers with junk, as no routine may rely on what they hold.
func newMachine(args *asm.Args) *machine {
	const junk = 0x7FF5A5A57FF5A5A5 // two NaNs, and no valid address
	m := &machine{args: args}
	for i := range m.vectors {
		for at := 0; at < len(vector{}); at += 8 {
			binary.LittleEndian.PutUint64(m.vectors[i][at:], junk)
		}
	}
	for i := range m.masks {
		m.masks[i] = junk
	}
	for i := range absolute {
		m.generals[i] = junk
	}
	for i, p := range args {
		binary.LittleEndian.PutUint64(m.argWords[8*i:], uint64(uintptr(p)))
	}
	m.generals[x86asm.R13-x86asm.RAX] = addressOf(m.argWords[:])
	return m
}

func addressOf(b []byte) uint64 { return uint64(uintptr(unsafe.Pointer(&b[0]))) }

// bytesAt returns n bytes of real memory.
func bytesAt(address uint64, n int) []byte {
	p := uintptr(address)
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&p)), n)
}

func (m *machine) address(o *operand) uint64 { return m.generals[o.reg] + o.value }

func (m *machine) memory(o *operand) []byte { return bytesAt(m.address(o), o.bytes) }
