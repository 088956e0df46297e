// Package guard gives tests buffers that fault when a kernel strays out of them.
package guard

import (
	"os"
	"testing"

	"github.com/layoutopt/layoutopt/internal/base/pages"
)

// Bytes returns n zero bytes between two inaccessible pages, which last until the test ends.
// They touch the upper page if atEnd, and else the lower one. Where the system cannot protect
// pages, they are plain memory.
func Bytes(t testing.TB, n int, atEnd bool) []byte {
	t.Helper()
	if !pages.CanProtect {
		return make([]byte, n)
	}
	page := os.Getpagesize()
	inside := (n + page - 1) / page * page
	all, err := pages.Alloc(page + inside + page)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := pages.Free(all); err != nil {
			t.Error(err)
		}
	})
	for _, fence := range [][]byte{all[:page], all[page+inside:]} {
		if err := pages.Protect(fence, pages.None); err != nil {
			t.Fatal(err)
		}
	}
	start := page
	if atEnd {
		start += inside - n
	}
	return all[start : start+n : start+n]
}
