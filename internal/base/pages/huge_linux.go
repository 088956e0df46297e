package pages

import "golang.org/x/sys/unix"

const hasHugePages = true

func adviseHuge(b []byte) {
	_ = unix.Madvise(b, unix.MADV_HUGEPAGE) // a kernel built without them gives small pages
}
