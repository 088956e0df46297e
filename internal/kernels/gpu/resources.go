package gpu

import (
	"errors"
	"slices"
)

// Resources is how to release what has been acquired from a driver so far.
type Resources []func() error

// Release releases everything, the last first, whatever fails.
func (h *Resources) Release() (err error) {
	for _, release := range slices.Backward(*h) {
		err = errors.Join(err, release())
	}
	*h = nil
	return err
}
