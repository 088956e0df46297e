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
	"path/filepath"
	"strings"
	"unsafe"

	"github.com/layoutopt/layoutopt/internal/kernels/gpu/dl"
)

// Compiler is the open library. It is safe for concurrent use.
type Compiler struct {
	api          *C.functions
	Major, Minor int
	// Architecture is the newest compute capability, such as 75, that both it and the card have.
	Architecture int
	// Target is what to compile for the card: its own machine code if this NVRTC knows it, and
	// else PTX, which the driver translates.
	Target string
}

// Open finds the newest NVRTC that compiles for a card of that compute capability, and whose
// output a driver of that major version can load.
func Open(driverMajor, capability int) (*Compiler, error) {
	var absent, unfit error
	for _, name := range libraries(driverMajor) {
		library, err := dl.Open(name)
		if err != nil {
			absent = cmp.Or(absent, err)
			continue
		}
		c := &Compiler{api: new(C.functions)}
		if err = c.bind(library, driverMajor, capability); err == nil {
			c.openBuiltins(name)
			return c, nil
		}
		unfit = cmp.Or(unfit, err)
	}
	return nil, fmt.Errorf("%w: %s", cmp.Or(unfit, absent), advice(driverMajor, capability))
}

// openBuiltins opens the libnvrtc-builtins that lies beside a library, if any. NVRTC asks for it by
// name alone, which finds it only on the library path, on NVRTC's own run path, or already open.
func (c *Compiler) openBuiltins(library string) {
	if file, err := filepath.EvalSymlinks(library); err == nil && filepath.Base(library) != library {
		name := fmt.Sprintf("libnvrtc-builtins.so.%d.%d", c.Major, c.Minor)
		_, _ = dl.Open(filepath.Dir(file)+"/"+name, filepath.Dir(library)+"/"+name) // compiling reports its absence
	}
}

// libraries lists the files to try, the newest first.
func libraries(driverMajor int) (names []string) {
	name := os.Getenv(Variable)
	if name != "" {
		return []string{name}
	}
	for major := driverMajor; major >= 12; major-- {
		names = append(names, fmt.Sprint("libnvrtc.so.", major), fmt.Sprint("/usr/local/cuda/lib64/libnvrtc.so.", major))
	}
	return append(names, "libnvrtc.so.11.2")
}

// advice says how to install the newest NVRTC that suits both the driver and the card.
func advice(driverMajor, capability int) string {
	major := driverMajor
	if capability < 75 { // NVRTC 13 dropped these
		major = min(major, 12)
	}
	wheel := fmt.Sprintf("nvidia-cuda-nvrtc==%d.*", major)
	if major <= 12 { // the plain name starts at 13
		wheel = fmt.Sprint("nvidia-cuda-nvrtc-cu", major)
	}
	return fmt.Sprintf("install NVRTC %d (the CUDA toolkit, conda's cuda-nvrtc=%[1]d or pip's %s), and set %s to its libnvrtc.so if it is not on the library path",
		major, wheel, Variable)
}

func (c *Compiler) bind(library unsafe.Pointer, driverMajor, capability int) error {
	missing := C.bind_functions(c.api, library)
	if missing != nil {
		return fmt.Errorf("this NVRTC has no %s", C.GoString(missing))
	}
	var major, minor, count C.int
	if err := cmp.Or(c.check(C.nvrtcVersion(c.api, &major, &minor)), c.check(C.nvrtcGetNumSupportedArchs(c.api, &count))); err != nil {
		return err
	}
	c.Major, c.Minor = int(major), int(minor)
	if c.Major > driverMajor {
		return fmt.Errorf("NVRTC %d is newer than the driver", c.Major)
	}
	architectures := make([]C.int, count)
	if err := c.check(C.nvrtcGetSupportedArchs(c.api, unsafe.SliceData(architectures))); err != nil {
		return err
	}
	for _, known := range architectures {
		if int(known) <= capability {
			c.Architecture = max(c.Architecture, int(known))
		}
	}
	switch c.Architecture {
	case 0:
		return fmt.Errorf("NVRTC %d.%d has dropped compute capability %d.%d", c.Major, c.Minor, capability/10, capability%10)
	case capability:
		c.Target = fmt.Sprint("sm_", capability)
	default:
		c.Target = fmt.Sprint("compute_", c.Architecture)
	}
	return nil
}

func (c *Compiler) check(r C.result) error {
	if r.code == 0 {
		return nil
	}
	return fmt.Errorf("%s: %s", C.GoString(r.function), C.GoString(C.nvrtcGetErrorString(c.api, r.code)))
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
