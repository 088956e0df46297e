//go:build cgo && unix

package cuda_test

import (
	"testing"

	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/cuda"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/gputest"
)

func TestConformance(t *testing.T) {
	gputest.UseDouble(t)
	gputest.Check(t, gputest.Open(t, cuda.Open), append(gputest.Conformance(t, catalog.CUDA, gputest.Round), gputest.Functions(t, catalog.CUDA)...))
}
