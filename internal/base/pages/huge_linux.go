package pages

import (
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const hasHugePages = true

// advise ignores a refusal: a kernel that lacks huge pages, or the advice, faults in small ones as they are written.
func advise(start, bytes, advice uintptr) {
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, bytes, advice)
}

// preferHuge asks for huge pages where b is still untouched. It must start and end on one.
func preferHuge(b []byte) {
	advise(uintptr(unsafe.Pointer(unsafe.SliceData(b))), uintptr(len(b)), unix.MADV_HUGEPAGE)
}

// hugeTime and smallTime are about how long it takes to fault in a huge page, and as many bytes of small ones.
//
// The first is a twentieth of the second, as a rule. But a virtual machine may hand its free huge pages back to its
// host, and each then takes several times as long as the small ones that it has kept.
var hugeTime, smallTime atomic.Int64

// PopulateHeap faults in the huge pages' worth of the heap that b lies in, in whichever size of page is quicker just now.
// The system merges small ones later, in the background. No contents change.
func PopulateHeap(b []byte) {
	const smallGuess, forgetting = int64(time.Millisecond), 128
	start, page := uintptr(unsafe.Pointer(unsafe.SliceData(b))), uintptr(unix.Getpagesize())
	for at := start &^ (hugePage - 1); at < start+uintptr(len(b)); at += hugePage {
		if isResident(at + hugePage - page) {
			continue
		}
		smallTime.CompareAndSwap(0, smallGuess)
		estimate, advice := &hugeTime, uintptr(unix.MADV_HUGEPAGE)
		if hugeTime.Load() > smallTime.Load() {
			estimate, advice = &smallTime, unix.MADV_NOHUGEPAGE
			hugeTime.Add(-hugeTime.Load() / forgetting) // so that they are tried again
		}
		advise(at, hugePage, advice)
		began := time.Now()
		advise(at, hugePage, unix.MADV_POPULATE_WRITE)
		estimate.Store((estimate.Load() + int64(time.Since(began))) / 2)
		advise(at, hugePage, unix.MADV_HUGEPAGE)
	}
}

func isResident(page uintptr) bool {
	var state byte
	_, _, failed := unix.Syscall(unix.SYS_MINCORE, page, 1, uintptr(unsafe.Pointer(&state)))
	return failed != 0 || state&1 != 0
}
