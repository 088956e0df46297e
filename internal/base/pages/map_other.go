//go:build !unix && !windows

package pages

import "errors"

// CanProtect says whether this system maps memory, so that Protect works.
const CanProtect = false

func allocate(bytes int) (mapping, usable []byte, err error) {
	const cacheLine = 64
	mapping = make([]byte, bytes+cacheLine)
	return mapping, alignUp(mapping, cacheLine), nil
}

func unmap([]byte) error { return errors.ErrUnsupported }

func protect([]byte, Access) error { return errors.ErrUnsupported }
