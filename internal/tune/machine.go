package tune

import (
	"fmt"
	"runtime"

	"github.com/layoutopt/layoutopt/internal/kernels"
	"github.com/layoutopt/layoutopt/profiles"
)

// machineKey names everything that measured times depend on.
func machineKey(m profiles.Machine) string {
	key := fmt.Sprintf("%s %s; %s; %d threads; kernels %s", runtime.GOARCH, processorName(), m.ISA, max(m.Threads, 1), kernels.CPUVersion())
	if m.GPU != "" {
		key += fmt.Sprintf("; %s %s; kernels %s", m.Target, m.GPU, kernels.GPUVersion())
	}
	return key
}
