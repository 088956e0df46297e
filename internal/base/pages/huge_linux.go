package pages

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

const hasHugePages = true

// PreferHuge asks for the huge pages that b lies in, where they are still untouched. b may be on the heap.
func PreferHuge(b []byte) {
	start := uintptr(unsafe.Pointer(unsafe.SliceData(b)))
	first, end := start&^(hugePage-1), (start+uintptr(len(b))+hugePage-1)&^(hugePage-1)
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, first, end-first, unix.MADV_HUGEPAGE) // a kernel built without them gives small pages
}
