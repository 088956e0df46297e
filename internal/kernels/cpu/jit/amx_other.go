//go:build !linux || !amd64

package jit

func mayUseAMX() bool { return false }
