package kernels

import (
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/codegen"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/backend"
)

// The caller's buffers, after those that a CPU program brings with it.
const (
	outputBuffer = codegen.FirstBuffer + iota
	firstInput
)

// run is the memory of one run at a time.
type run struct {
	// buffers holds a table for each thread, which differ only in their scratch.
	buffers [][][]byte
	scratch [][]byte
	stream  backend.Stream
}

func newRun(threads, inputs int) *run {
	r := &run{buffers: make([][][]byte, threads), scratch: make([][]byte, threads)}
	for i := range r.buffers {
		r.buffers[i] = make([][]byte, int(firstInput)+inputs)
	}
	return r
}

// attach puts the caller's slices in the tables.
func (r *run) attach(output Buffer, inputs []Buffer) {
	for _, table := range r.buffers {
		table[outputBuffer] = output.data
		for i, in := range inputs {
			table[int(firstInput)+i] = in.data
		}
	}
}

func (k *Kernel) take() (*run, error) {
	k.idleMu.Lock()
	defer k.idleMu.Unlock()
	last := len(k.idle) - 1
	if last < 0 {
		return k.code.newRun(len(k.inputBytes))
	}
	r := k.idle[last]
	k.idle = k.idle[:last]
	return r, nil
}

// give takes a run back, which must not keep the caller's slices alive.
func (k *Kernel) give(r *run) {
	for _, table := range r.buffers {
		clear(table[outputBuffer:])
	}
	k.idleMu.Lock()
	defer k.idleMu.Unlock()
	k.idle = append(k.idle, r)
}
