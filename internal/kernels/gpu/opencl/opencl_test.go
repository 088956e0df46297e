//go:build cgo && unix

package opencl_test

import (
	"testing"

	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/gputest"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/opencl"
)

func TestConformance(t *testing.T) {
	gputest.Check(t, gputest.Open(t, opencl.Open), gputest.Conformance(t, catalog.OpenCL, gputest.Round))
}
