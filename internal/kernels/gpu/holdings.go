package gpu

import (
	"errors"
	"slices"
)

// Holdings is how to release what has been acquired from a driver so far.
type Holdings []func() error

// Release releases everything, the last first, whatever fails.
func (h *Holdings) Release() (err error) {
	for _, release := range slices.Backward(*h) {
		err = errors.Join(err, release())
	}
	*h = nil
	return err
}
