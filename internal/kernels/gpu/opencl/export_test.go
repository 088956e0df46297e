//go:build cgo && unix

package opencl

import "github.com/layoutopt/layoutopt/internal/kernels/gpu"

func BinaryOf(m gpu.Module) ([]byte, error) { return m.(*module).binary() }
