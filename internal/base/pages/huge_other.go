//go:build unix && !linux

package pages

const hasHugePages = false

func adviseHuge([]byte) {}
