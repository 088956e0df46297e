//go:build cgo && unix

package dl

/*
#cgo linux LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

// dlerror belongs to a thread, so it is read within the same call.
static void *open_library(const char *name, char *why, size_t room) {
	void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
	if (library == NULL) snprintf(why, room, "%s", dlerror());
	return library;
}
*/
import "C"

import (
	"errors"
	"unsafe"
)

// Open returns the handle of the first library that opens, or else what was wrong with the first.
// A library is never closed: drivers do not survive it.
func Open(names ...string) (library unsafe.Pointer, err error) {
	for _, name := range names {
		var why [512]C.char
		path := C.CString(name)
		library = C.open_library(path, &why[0], C.size_t(len(why)))
		C.free(unsafe.Pointer(path))
		if library != nil {
			return library, nil
		}
		if err == nil {
			err = errors.New(C.GoString(&why[0]))
		}
	}
	return nil, err
}
