//go:build !amd64 && !arm64

package jit

import "github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"

const canCall = false

// Call panics: on this architecture Load never gives an Entry.
func Call(Entry, *asm.Args) { panic("jit: Call without a loaded routine") }

// Pause does nothing on this architecture.
func Pause() {}
