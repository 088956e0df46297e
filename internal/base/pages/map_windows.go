package pages

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

// CanProtect says whether this system maps memory, so that Protect works.
const CanProtect = true

var protections = [...]uint32{None: windows.PAGE_NOACCESS, Execute: windows.PAGE_EXECUTE_READ}

func allocate(bytes int) (mapping, usable []byte, err error) {
	start, err := windows.VirtualAlloc(0, uintptr(bytes), windows.MEM_RESERVE|windows.MEM_COMMIT, windows.PAGE_READWRITE)
	if err != nil {
		return nil, nil, err
	}
	// The address is outside the Go heap, so it was safe in a uintptr.
	mapping = unsafe.Slice(*(**byte)(unsafe.Pointer(&start)), bytes)
	return mapping, mapping, nil
}

func unmap(mapping []byte) error {
	return windows.VirtualFree(uintptr(unsafe.Pointer(&mapping[0])), 0, windows.MEM_RELEASE)
}

func protect(b []byte, access Access) error {
	var old uint32
	return windows.VirtualProtect(uintptr(unsafe.Pointer(&b[0])), uintptr(len(b)), protections[access], &old)
}
