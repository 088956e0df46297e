//go:build !linux

package pages

const hasHugePages = false

// PreferHuge does nothing on this system.
func PreferHuge([]byte) {}
