package dispatch

import (
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/backend"
	"github.com/layoutopt/layoutopt/profiles"
)

// GPUCapability opens a GPU target's device, and returns what [profiles.Machine] takes as its Capability.
//
// Tensor-core kernels and overlapped launches are checked against known answers on first use. If the
// first fail, compiling gives [ErrLacksKernel], and from then on this capability leaves them out.
// If the second fail, programs do without, and the notices say so.
func GPUCapability(t profiles.Target) (capability int, notices []string, err error) {
	defer panics.Catch(&err)
	device, err := backend.Open(t.Device())
	if err != nil {
		return 0, nil, err
	}
	return int(device.Capability()), device.Notices(), nil
}
