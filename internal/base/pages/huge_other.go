//go:build !linux

package pages

const hasHugePages = false

func preferHuge([]byte) {}

// PopulateHeap does nothing on this system.
func PopulateHeap([]byte) {}
