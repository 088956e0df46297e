package jit

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

var flushInstructionCache = windows.NewLazySystemDLL("kernel32.dll").NewProc("FlushInstructionCache")

// syncInstructionCache makes every core fetch what was just written to code.
func syncInstructionCache(code []byte) error {
	process := uintptr(windows.CurrentProcess())
	ok, _, err := flushInstructionCache.Call(process, uintptr(unsafe.Pointer(unsafe.SliceData(code))), uintptr(len(code)))
	if ok == 0 {
		return err
	}
	return nil
}
