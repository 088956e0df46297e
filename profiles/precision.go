package profiles

import (
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
)

// MachineModel is a CostModel that knows its machine. A plan records what it says.
type MachineModel interface {
	CostModel
	// Machine returns the machine, with the instruction set filled in.
	Machine() Machine
	// HasPrecision reports whether the machine has the instructions for a precision.
	// If it has not, the pass plans in float32, with a notice.
	HasPrecision(precision formats.DType) bool
}

// CheckPrecision refuses a precision that no device of a kind has.
func CheckPrecision(precision formats.DType, d graph.Device) (err error) {
	defer panics.Catch(&err)
	switch {
	case !slices.Contains(formats.Precisions(), precision):
		return fmt.Errorf("precision %v is none of %v", precision, formats.Precisions())
	case precision == formats.BFloat16 && d != graph.CPU:
		return fmt.Errorf("precision %v needs a CPU target", precision)
	case precision == formats.Float16 && d == graph.CPU:
		return fmt.Errorf("precision %v needs a GPU target", precision)
	case precision == formats.TF32 && d != graph.CUDA:
		return fmt.Errorf("precision %v needs target %s", precision, CUDA)
	}
	return nil
}

// Machine implements MachineModel.
func (c *AnalyticModel) Machine() Machine { return c.machine }

// HasPrecision implements MachineModel.
func (c *AnalyticModel) HasPrecision(precision formats.DType) bool {
	switch {
	case CheckPrecision(precision, c.machine.Target.Device()) != nil:
		return false
	case precision == formats.BFloat16:
		return c.cpu.ISA.Traits().BFloat16
	case precision == formats.TF32:
		return c.gpu.Capability >= catalog.Ampere && c.gpu.Tensor.TF32 > 0
	}
	return true
}
