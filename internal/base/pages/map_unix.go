//go:build unix

package pages

import "golang.org/x/sys/unix"

// CanProtect says whether this system maps memory, so that Protect works.
const CanProtect = true

var protections = [...]int{None: unix.PROT_NONE, Execute: unix.PROT_READ | unix.PROT_EXEC}

func allocate(bytes int) (mapping, usable []byte, err error) {
	hugeBytes := hugePart(bytes)
	huge := hasHugePages && hugeBytes > 0
	if huge {
		// The slack for alignment is never touched, so it costs only addresses.
		bytes = (bytes+hugePage-1)&^(hugePage-1) + hugePage
	}
	mapping, err = unix.Mmap(-1, 0, bytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil || !huge {
		return mapping, mapping, err
	}
	usable = alignUp(mapping, hugePage)[:bytes-hugePage]
	preferHuge(usable[:hugeBytes])
	return mapping, usable, nil
}

func unmap(mapping []byte) error { return unix.Munmap(mapping) }

func protect(b []byte, access Access) error { return unix.Mprotect(b, protections[access]) }
