//go:build amd64 || arm64

package jit

import "github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"

const canCall = true

// Call runs a routine. A goroutine can be preempted on the way in but not inside, and the
// collector waits for it, so a routine should take less than about a millisecond.
//
//go:noescape
func Call(e Entry, args *asm.Args)

// Pause tells the processor that its caller is spinning.
func Pause()
