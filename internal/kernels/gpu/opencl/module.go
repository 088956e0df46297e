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
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/codegen"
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

type module struct {
	owner
	commands   []gpu.Command
	arenaBytes int
	codes      map[string]gpu.Code
	constants  C.handle
	textures   []C.handle // for the plan's images
}

func (d *driver) NewModule(p *gpu.Plan, codes map[string]gpu.Code) (_ gpu.Module, err error) {
	m := &module{owner: owner{driver: d}, commands: p.Commands, arenaBytes: p.ArenaBytes, codes: codes, textures: make([]C.handle, len(p.Images))}
	m.constants, err = m.memory(C.clCreateBuffer(m.api, m.context, constantMemory, C.size_t(len(p.Constants)), unsafe.Pointer(&p.Constants[0])))
	for i := 0; i < len(p.Images) && err == nil; i++ {
		m.textures[i], err = m.uploadImage(p.Images[i])
	}
	if err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

func (m *module) Upload(p *gpu.Plan) error {
	created := C.clCreateCommandQueue(m.api, m.context, m.device, 0)
	if err := check(created); err != nil {
		return err
	}
	queue := created.object
	err := check(C.clEnqueueWriteBuffer(m.api, queue, m.constants, blocking, 0, C.size_t(len(p.Constants)), unsafe.Pointer(&p.Constants[0]), 0, nil, nil))
	for i, image := range p.Images {
		origin, region := [3]C.size_t{}, [3]C.size_t{C.size_t(image.Width), C.size_t(image.Height), 1}
		err = errors.Join(err, check(C.clEnqueueWriteImage(m.api, queue, m.textures[i], blocking, &origin[0], &region[0], 0, 0, unsafe.Pointer(&image.Data[0]), 0, nil, nil)))
	}
	return errors.Join(err, check(C.clFinish(m.api, queue)), check(C.clReleaseCommandQueue(m.api, queue)))
}

func (m *module) uploadImage(image *codegen.Image) (C.handle, error) {
	if !m.images {
		return 0, fmt.Errorf("a kernel of the plan reads an image, and %s has none: optimize the model again for this device", m.name)
	}
	format := C.image_format{order: C.RGBA, element: C.FLOAT}
	if image.DType == formats.Float16 {
		format.element = C.HALF_FLOAT
	}
	description := C.image_description{kind: C.MEM_OBJECT_IMAGE2D, width: C.size_t(image.Width), height: C.size_t(image.Height)}
	return m.memory(C.clCreateImage(m.api, m.context, constantMemory, &format, &description, unsafe.Pointer(&image.Data[0])))
}
