package tune

import (
	"fmt"
	"runtime"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/catalog"
	gpucatalog "github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/profiles"
)

// machineKey names everything that measured times depend on.
func machineKey(m profiles.Machine) string {
	key := fmt.Sprintf("%s %s; %s; %d threads; kernels %d", runtime.GOARCH, processorName(), m.ISA, max(m.Threads, 1), catalog.Version)
	if m.GPU != "" {
		key += fmt.Sprintf("; %s %s; kernels %d", m.Target, m.GPU, gpucatalog.Version)
	}
	if m.TF32 {
		key += "; TF32"
	}
	return key
}
