//go:build cgo && unix

package opencl

// #include <stdlib.h>
// #include "api.h"
import "C"

import (
	"errors"
	"fmt"
	"strings"
	"unsafe"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu"
)

// code is a built program.
type code struct {
	owner
	program C.handle
}

func (d *driver) Compile(source string) (gpu.Code, []byte, error) {
	text := C.CString(source)
	defer C.free(unsafe.Pointer(text))
	c, err := d.newCode(C.clCreateProgramWithSource(d.api, d.context, 1, &text, nil))
	if err != nil {
		return nil, nil, err
	}
	// PoCL has a cache of its own, and would compile every kernel a second time to make a binary.
	if strings.Contains(strings.ToLower(d.version), "pocl") {
		return c, nil, nil
	}
	binary, err := c.binary()
	if err != nil {
		return nil, nil, errors.Join(err, c.Close())
	}
	return c, binary, nil
}

func (d *driver) Load(binary []byte) (gpu.Code, error) {
	data, size, device := C.CBytes(binary), C.size_t(len(binary)), d.device
	defer C.free(data)
	c, err := d.newCode(C.clCreateProgramWithBinary(d.api, d.context, 1, &device, &size, &data, nil))
	if err != nil {
		return nil, err
	}
	return c, nil
}

func (d *driver) newCode(program C.result) (c *code, err error) {
	c = &code{owner: owner{driver: d}}
	if c.program, err = c.acquire(program, func(h C.handle) C.result { return C.clReleaseProgram(d.api, h) }); err == nil {
		err = c.build()
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *code) build() error {
	options, device := C.CString(c.options), c.device
	defer C.free(unsafe.Pointer(options))
	failure := check(C.clBuildProgram(c.api, c.program, 1, &device, options, nil, nil))
	if failure == nil {
		return nil
	}
	log, err := text(func(room C.size_t, to unsafe.Pointer, size *C.size_t) C.result {
		return C.clGetProgramBuildInfo(c.api, c.program, c.device, C.PROGRAM_BUILD_LOG, room, to, size)
	})
	return errors.Join(fmt.Errorf("%w\n%s", failure, log), err)
}

// binary returns nil if the driver has none to give.
func (c *code) binary() ([]byte, error) {
	var size C.size_t
	if err := check(C.clGetProgramInfo(c.api, c.program, C.PROGRAM_BINARY_SIZES, C.sizeof_size_t, unsafe.Pointer(&size), nil)); err != nil || size == 0 {
		return nil, err
	}
	data := C.malloc(size)
	defer C.free(data)
	err := check(C.clGetProgramInfo(c.api, c.program, C.PROGRAM_BINARIES, C.sizeof_handle, unsafe.Pointer(&data), nil))
	return C.GoBytes(data, C.int(size)), err
}

const constantMemory = C.MEM_READ_ONLY | C.MEM_COPY_HOST_PTR

// buffer is a constant in the device's memory.
type buffer struct {
	owner
	handle C.handle
}

func (d *driver) Upload(c gpu.Constant) (_ gpu.Buffer, err error) {
	b, data := &buffer{owner: owner{driver: d}}, unsafe.Pointer(&c.Data[0])
	if c.Image == (gpu.Image{}) {
		b.handle, err = b.memory(C.clCreateBuffer(b.api, b.context, constantMemory, C.size_t(len(c.Data)), data))
		return b, err
	}
	if !d.images {
		return nil, fmt.Errorf("%s has no images", d.name)
	}
	format := C.image_format{order: C.RGBA, element: C.FLOAT}
	if c.Image.DType == formats.Float16 {
		format.element = C.HALF_FLOAT
	}
	description := C.image_description{kind: C.MEM_OBJECT_IMAGE2D, width: C.size_t(c.Image.Width), height: C.size_t(c.Image.Height)}
	b.handle, err = b.memory(C.clCreateImage(b.api, b.context, constantMemory, &format, &description, data))
	return b, err
}

type module struct {
	*driver
	commands   []gpu.Command
	arenaBytes int
	codes      map[string]gpu.Code
	constants  []gpu.Buffer
}

func (d *driver) NewModule(p *gpu.Plan, codes map[string]gpu.Code, constants []gpu.Buffer) (gpu.Module, error) {
	return &module{d, p.Commands, p.ArenaBytes, codes, constants}, nil
}
