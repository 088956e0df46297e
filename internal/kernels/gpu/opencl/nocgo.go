//go:build !cgo || !unix

package opencl

import (
	"errors"

	"github.com/layoutopt/layoutopt/internal/kernels/gpu/backend"
)

// Open fails, as this build cannot call a driver.
func Open() (backend.Device, error) {
	return nil, errors.New("this program cannot use OpenCL: install a C compiler and build it with CGO_ENABLED=1, on Linux or another Unix")
}
