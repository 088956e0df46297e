package dispatch

import (
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/internal/host"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/backend"
	"github.com/layoutopt/layoutopt/profiles"
)

// Host describes this machine's processor, with its best instruction set or the best variant of
// the one named. An instruction set is checked against known answers on first use. If it fails,
// or the system refuses executable pages, the next one down takes its place and a notice says so.
func Host(isa string) (m profiles.Machine, notices []string, err error) {
	defer panics.Catch(&err)
	return host.Describe(isa)
}

// GPUName opens a GPU target's device, and returns its driver's name for it.
func GPUName(t profiles.Target) (_ string, err error) {
	defer panics.Catch(&err)
	device, err := backend.Open(t.Device())
	if err != nil {
		return "", err
	}
	return device.Name(), nil
}
