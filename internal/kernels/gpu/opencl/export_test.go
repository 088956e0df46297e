//go:build cgo && unix

package opencl

import "github.com/layoutopt/layoutopt/internal/kernels/gpu"

func BinaryOf(c gpu.Code) ([]byte, error) { return c.(*code).binary() }
