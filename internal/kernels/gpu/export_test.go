package gpu

import (
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/backend"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
)

// RunChecks runs the checks that some commands call for, without compiling the commands, and returns how many have passed.
func (d *Device) RunChecks(commands []backend.Command) (passed int, err error) {
	_, err = d.trustedTarget(commands)
	return len(d.passed), err
}

// Algorithm returns that of a command.
func Algorithm(c backend.Command) catalog.Algorithm {
	k, _ := catalog.Parse(c.Kernel)
	return k.Algorithm(&c.Tasks[0])
}
