package tune

import (
	"fmt"
	"runtime"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/catalog"
	"github.com/layoutopt/layoutopt/profiles"
)

// machineKey names everything that measured times depend on.
func machineKey(m profiles.Machine) string {
	key := fmt.Sprintf("%s %s; %s; %d threads; kernels %d", runtime.GOARCH, processorName(), m.ISA, max(m.Threads, 1), catalog.Version)
	if m.GPU != "" {
		key += fmt.Sprintf("; %s %s", m.Target, m.GPU)
	}
	return key
}
