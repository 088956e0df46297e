//go:build !arm64

package jit

// syncInstructionCache has nothing to do on amd64, whose caches are coherent.
func syncInstructionCache([]byte) error { return nil }
