package jit

import (
	"sync"

	"golang.org/x/sys/unix"
)

// mayUseAMX asks Linux for the tile registers, which it grants to a whole process. It refuses
// before 5.16, or if a thread's signal stack is too small to hold them.
var mayUseAMX = sync.OnceValue(func() bool {
	const requestPermission, tileData = 0x1023, 18 // ARCH_REQ_XCOMP_PERM and XFEATURE_XTILEDATA
	_, _, errno := unix.Syscall(unix.SYS_ARCH_PRCTL, requestPermission, tileData, 0)
	return errno == 0
})
