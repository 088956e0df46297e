package guard_test

import (
	"os"
	"runtime/debug"
	"testing"
	"unsafe"

	"github.com/layoutopt/layoutopt/internal/base/pages"
	"github.com/layoutopt/layoutopt/internal/testutil/guard"
)

func faults(b []byte, i int) (faulted bool) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { faulted = recover() != nil }()
	*(*byte)(unsafe.Add(unsafe.Pointer(&b[0]), i)) = 1
	return false
}

func TestBytes(t *testing.T) {
	if !pages.CanProtect {
		t.Skip("no guard pages")
	}
	page := os.Getpagesize()
	for _, n := range []int{1, 100, page, page + 1, 3 << 20} {
		for _, atEnd := range []bool{false, true} {
			b, fillsPages := guard.Bytes(t, n, atEnd), n%page == 0
			got := [...]bool{faults(b, -1), faults(b, 0), faults(b, n-1), faults(b, n)}
			if want := [...]bool{!atEnd || fillsPages, false, false, atEnd || fillsPages}; got != want || len(b) != n {
				t.Errorf("Bytes(%d, %v) has %d bytes, and faults around its ends are %v, want %v", n, atEnd, len(b), got, want)
			}
		}
	}
}
