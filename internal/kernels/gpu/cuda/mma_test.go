//go:build cgo && unix

package cuda_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/internal/testutil/gputest"
)

func TestMMAConformance(t *testing.T) {
	rounds := map[string]int{"90": 1}
	if gputest.Exhaustive() {
		rounds = map[string]int{"90": 24, "75": 8}
	}
	if os.Getenv("GPU_HARDWARE") != "" {
		rounds = map[string]int{"present": 24}
	}
	for capability, count := range rounds {
		t.Run(fmt.Sprint("capability ", capability), func(t *testing.T) {
			t.Setenv("DOUBLE_CAPABILITY", capability)
			d := gputest.OpenCUDA(t)
			if d.Capability() < catalog.Turing {
				t.Skipf("%s has no mma.sync", d.Name())
			}
			gputest.Check(t, d, gputest.MMAConformance(t, d.Capability(), count*gputest.MMARound))
		})
	}
}
