// Package pages allocates memory outside the Go heap, where the collector neither scans it
// nor counts it. On systems that cannot map memory it falls back on the heap.
package pages

import (
	"errors"
	"fmt"
	"math"
	"sync"
	"unsafe"
)

const hugePage = 2 << 20

// mappings holds each mapping under the first byte that Alloc returned of it.
var mappings sync.Map

// Alloc returns that many zero bytes, which must never hold a Go pointer. They start on a page,
// or at a multiple of 64 where CanProtect is false. On Linux, 1 MiB or more starts on a huge page
// and asks for them.
func Alloc(bytes int) ([]byte, error) {
	if bytes < 0 || bytes > math.MaxInt-2*hugePage {
		return nil, fmt.Errorf("cannot allocate %d bytes", bytes)
	}
	if bytes == 0 {
		return nil, nil
	}
	mapping, usable, err := allocate(bytes)
	if err != nil {
		return nil, fmt.Errorf("allocating %d bytes: %w", bytes, err)
	}
	if CanProtect {
		mappings.Store(&usable[0], mapping)
	}
	return usable[:bytes:bytes], nil
}

// hugePart returns how much of an allocation asks for huge pages. A short end takes small ones.
func hugePart(bytes int) int { return (bytes + hugePage/2) &^ (hugePage - 1) }

// Populate is PopulateHeap for so many bytes from an offset into what Alloc has returned.
func Populate(allocated []byte, offset, bytes int) {
	end := min(offset+bytes, hugePart(len(allocated)))
	if offset < end {
		PopulateHeap(allocated[offset:end])
	}
}

// Available reports whether the system would grant that many bytes now. It touches none.
func Available(bytes int) bool {
	if !CanProtect {
		return true
	}
	mapping, _, err := allocate(bytes)
	return err == nil && unmap(mapping) == nil
}

// Free releases what Alloc returned.
func Free(b []byte) error {
	if cap(b) == 0 || !CanProtect {
		return nil
	}
	mapping, ok := mappings.LoadAndDelete(unsafe.SliceData(b))
	if !ok {
		return errors.New("freeing pages that are not allocated")
	}
	return unmap(mapping.([]byte))
}

// Access is what may be done with pages that can no longer be written.
type Access uint8

// The kinds of access.
const (
	None Access = iota
	Execute
)

// Protect restricts the pages that hold b, which must start on one.
// It returns errors.ErrUnsupported where CanProtect is false.
func Protect(b []byte, access Access) error {
	if len(b) == 0 {
		return nil
	}
	return protect(b, access)
}

// alignUp drops the bytes of b that lie before a multiple of alignment, a power of two.
func alignUp(b []byte, alignment uintptr) []byte {
	return b[-uintptr(unsafe.Pointer(&b[0]))&(alignment-1):]
}
