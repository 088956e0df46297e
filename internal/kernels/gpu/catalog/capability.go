package catalog

import "fmt"

// Capability is a CUDA compute capability, as 75 for 7.5. It is 0 under OpenCL, and where it is not known.
type Capability int

// The capabilities that kernels tell apart.
const (
	// NoTensorCores runs every family but MMA.
	NoTensorCores Capability = 61
	// Turing has mma.sync and ldmatrix.
	Turing Capability = 75
	// Ampere adds TF32, cp.async and larger shapes of mma.sync.
	Ampere Capability = 80
	// Newest runs every kernel.
	Newest Capability = 90
)

func (c Capability) String() string { return fmt.Sprintf("%d.%d", c/10, c%10) }

// sharedBytes returns the shared memory that one work-group may ask for, which is about all that
// a multiprocessor has.
func (c Capability) sharedBytes() int {
	switch {
	case c < Ampere:
		return 64 << 10
	case c == 80 || c == 87:
		return 163 << 10
	case c == 90 || c == 100:
		return 227 << 10
	default:
		return 99 << 10
	}
}
