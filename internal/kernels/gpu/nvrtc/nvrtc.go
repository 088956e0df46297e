//go:build cgo && unix

package nvrtc

/*
#include <stdlib.h>

#define FUNCTIONS(CODE, OBJECT, TEXT) \
	TEXT(nvrtcGetErrorString, (int code), (code)) \
	CODE(nvrtcVersion, (int *major, int *minor), (major, minor)) \
	CODE(nvrtcGetNumSupportedArchs, (int *count), (count)) \
	CODE(nvrtcGetSupportedArchs, (int *architectures), (architectures)) \
	CODE(nvrtcCreateProgram, (handle *program, const char *source, const char *name, int headers, char **texts, char **names), \
		(program, source, name, headers, texts, names)) \
	CODE(nvrtcCompileProgram, (handle program, int count, char **options), (program, count, options)) \
	CODE(nvrtcGetProgramLogSize, (handle program, size_t *size), (program, size)) \
	CODE(nvrtcGetProgramLog, (handle program, void *log), (program, log)) \
	CODE(nvrtcGetCUBINSize, (handle program, size_t *size), (program, size)) \
	CODE(nvrtcGetCUBIN, (handle program, void *cubin), (program, cubin)) \
	CODE(nvrtcGetPTXSize, (handle program, size_t *size), (program, size)) \
	CODE(nvrtcGetPTX, (handle program, void *ptx), (program, ptx)) \
	CODE(nvrtcDestroyProgram, (handle *program), (program))
#include "../dl/bind.h"
*/
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"unsafe"

	"github.com/layoutopt/layoutopt/internal/kernels/gpu/dl"
)

// Compiler is the open library. It is safe for concurrent use.
type Compiler struct {
	api           *C.functions
	Major, Minor  int
	architectures []C.int
}

// Open finds the newest NVRTC whose output a driver of that major version can load.
func Open(driverMajor int) (*Compiler, error) {
	names := []string{os.Getenv(Variable)}
	if names[0] == "" {
		names = nil
		for major := driverMajor; major >= 12; major-- {
			names = append(names, fmt.Sprint("libnvrtc.so.", major), fmt.Sprint("/usr/local/cuda/lib64/libnvrtc.so.", major))
		}
		names = append(names, "libnvrtc.so.11.2")
	}
	advice := fmt.Sprintf("install NVRTC %d (the CUDA toolkit, conda's cuda-nvrtc or pip's nvidia-cuda-nvrtc), and set %s to its libnvrtc.so if it is not on the library path",
		driverMajor, Variable)
	library, err := dl.Open(names...)
	if err != nil {
		return nil, fmt.Errorf("%w: %s", err, advice)
	}
	c := &Compiler{api: new(C.functions)}
	if missing := C.bind_functions(c.api, library); missing != nil {
		return nil, fmt.Errorf("this NVRTC has no %s: %s", C.GoString(missing), advice)
	}
	var major, minor, count C.int
	if err := cmp.Or(c.check(C.nvrtcVersion(c.api, &major, &minor)), c.check(C.nvrtcGetNumSupportedArchs(c.api, &count))); err != nil {
		return nil, err
	}
	if c.Major, c.Minor = int(major), int(minor); c.Major > driverMajor {
		return nil, fmt.Errorf("NVRTC %d is newer than the driver: %s", c.Major, advice)
	}
	c.architectures = make([]C.int, count)
	if err := c.check(C.nvrtcGetSupportedArchs(c.api, unsafe.SliceData(c.architectures))); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Compiler) check(r C.result) error {
	if r.code == 0 {
		return nil
	}
	return fmt.Errorf("%s: %s", C.GoString(r.function), C.GoString(C.nvrtcGetErrorString(c.api, r.code)))
}

// Target returns what to compile for a device of a compute capability such as 75: its own machine
// code if NVRTC knows it, and else the newest PTX that its driver can translate.
func (c *Compiler) Target(capability int) (string, error) {
	best := 0
	for _, known := range c.architectures {
		if int(known) <= capability {
			best = max(best, int(known))
		}
	}
	switch best {
	case 0:
		return "", fmt.Errorf("NVRTC %d.%d has dropped compute capability %d.%d: install an older one, and set %s to it",
			c.Major, c.Minor, capability/10, capability%10, Variable)
	case capability:
		return fmt.Sprint("sm_", best), nil
	default:
		return fmt.Sprint("compute_", best), nil
	}
}

// Compile returns an image for the driver, and the compiler's log. Nothing fuses unless the source says so.
func (c *Compiler) Compile(source, target string, options ...string) (image []byte, log string, err error) {
	var arguments []*C.char // the source, and then the options
	for _, s := range append([]string{source, "--gpu-architecture=" + target, "--fmad=false", "--disable-warnings"}, options...) {
		argument := C.CString(s)
		defer C.free(unsafe.Pointer(argument))
		arguments = append(arguments, argument)
	}
	var program C.handle
	if err := c.check(C.nvrtcCreateProgram(c.api, &program, arguments[0], nil, 0, nil, nil)); err != nil {
		return nil, "", err
	}
	defer func() { err = errors.Join(err, c.check(C.nvrtcDestroyProgram(c.api, &program))) }()

	failure := c.check(C.nvrtcCompileProgram(c.api, program, C.int(len(arguments)-1), &arguments[1]))
	text, err := c.fetch(
		func(size *C.size_t) C.result { return C.nvrtcGetProgramLogSize(c.api, program, size) },
		func(to unsafe.Pointer) C.result { return C.nvrtcGetProgramLog(c.api, program, to) })
	log = strings.TrimRight(string(text), "\x00\n")
	switch {
	case failure != nil:
		err = fmt.Errorf("%w\n%s", failure, log)
	case err != nil:
	case strings.HasPrefix(target, "sm_"):
		image, err = c.fetch(
			func(size *C.size_t) C.result { return C.nvrtcGetCUBINSize(c.api, program, size) },
			func(to unsafe.Pointer) C.result { return C.nvrtcGetCUBIN(c.api, program, to) })
	default:
		image, err = c.fetch(
			func(size *C.size_t) C.result { return C.nvrtcGetPTXSize(c.api, program, size) },
			func(to unsafe.Pointer) C.result { return C.nvrtcGetPTX(c.api, program, to) })
	}
	return image, log, err
}

// fetch asks how long an output is, and then for the output.
func (c *Compiler) fetch(measure func(*C.size_t) C.result, fill func(unsafe.Pointer) C.result) ([]byte, error) {
	var size C.size_t
	if err := c.check(measure(&size)); err != nil {
		return nil, err
	}
	data := make([]byte, max(size, 1))
	return data, c.check(fill(unsafe.Pointer(&data[0])))
}
