//go:build cgo && unix

package cuda_test

import (
	"testing"

	_ "github.com/layoutopt/layoutopt/dispatch/cuda"
	"github.com/layoutopt/layoutopt/internal/testutil/gputest"
	"github.com/layoutopt/layoutopt/profiles"
)

func TestRandomGraphs(t *testing.T) {
	gputest.OpenCUDA(t)
	count, motifs := 1, 2
	if gputest.Exhaustive() {
		count, motifs = 8, 0
	}
	gputest.RandomGraphs(t, profiles.CUDA, count, motifs, "")
}
