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

type module struct {
	owner
	steps              []gpu.Step
	arenaBytes         int
	program, constants C.handle
	texels             map[*codegen.Image]C.handle
}

func (d *driver) Compile(p *gpu.Plan) (gpu.Module, []byte, error) {
	text := C.CString(p.Source)
	defer C.free(unsafe.Pointer(text))
	m, err := d.newModule(p, C.clCreateProgramWithSource(d.api, d.context, 1, &text, nil))
	if err != nil {
		return nil, nil, err
	}
	// PoCL has a cache of its own, and would compile every kernel a second time to make a binary.
	if strings.Contains(strings.ToLower(d.version), "pocl") {
		return m, nil, nil
	}
	binary, err := m.binary()
	if err != nil {
		return nil, nil, errors.Join(err, m.Close())
	}
	return m, binary, nil
}

func (d *driver) Load(p *gpu.Plan, binary []byte) (gpu.Module, error) {
	data, size, device := C.CBytes(binary), C.size_t(len(binary)), d.device
	defer C.free(data)
	m, err := d.newModule(p, C.clCreateProgramWithBinary(d.api, d.context, 1, &device, &size, &data, nil))
	if err != nil {
		return nil, err
	}
	return m, nil
}

func (d *driver) newModule(p *gpu.Plan, program C.result) (m *module, err error) {
	m = &module{owner: owner{driver: d}, steps: p.Steps, arenaBytes: p.ArenaBytes, texels: map[*codegen.Image]C.handle{}}
	m.program, err = m.acquire(program, func(h C.handle) C.result { return C.clReleaseProgram(d.api, h) })
	if err == nil {
		err = m.upload(p.Constants)
	}
	if err == nil {
		err = m.build()
	}
	if err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

func (m *module) build() error {
	options, device := C.CString(m.options), m.device
	defer C.free(unsafe.Pointer(options))
	failure := check(C.clBuildProgram(m.api, m.program, 1, &device, options, nil, nil))
	if failure == nil {
		return nil
	}
	log, err := text(func(room C.size_t, to unsafe.Pointer, size *C.size_t) C.result {
		return C.clGetProgramBuildInfo(m.api, m.program, m.device, C.PROGRAM_BUILD_LOG, room, to, size)
	})
	return errors.Join(fmt.Errorf("%w\n%s", failure, log), err)
}

// binary returns nil if the driver has none to give.
func (m *module) binary() ([]byte, error) {
	var size C.size_t
	if err := check(C.clGetProgramInfo(m.api, m.program, C.PROGRAM_BINARY_SIZES, C.sizeof_size_t, unsafe.Pointer(&size), nil)); err != nil || size == 0 {
		return nil, err
	}
	data := C.malloc(size)
	defer C.free(data)
	err := check(C.clGetProgramInfo(m.api, m.program, C.PROGRAM_BINARIES, C.sizeof_handle, unsafe.Pointer(&data), nil))
	return C.GoBytes(data, C.int(size)), err
}

const constantMemory = C.MEM_READ_ONLY | C.MEM_COPY_HOST_PTR

func (m *module) upload(constants []byte) (err error) {
	if m.constants, err = m.memory(C.clCreateBuffer(m.api, m.context, constantMemory, C.size_t(len(constants)), unsafe.Pointer(&constants[0]))); err != nil {
		return err
	}
	for _, step := range m.steps {
		for _, launch := range step.Launches {
			if launch.Image == nil {
				continue
			}
			if m.texels[launch.Image], err = m.uploadImage(launch.Image); err != nil {
				return fmt.Errorf("node %q: %w", step.Node, err)
			}
		}
	}
	return nil
}

func (m *module) uploadImage(image *codegen.Image) (C.handle, error) {
	if !m.images {
		return 0, fmt.Errorf("its kernel reads an image, and %s has none: optimize the model again for this device", m.name)
	}
	format := C.image_format{order: C.RGBA, element: C.FLOAT}
	if image.DType == formats.Float16 {
		format.element = C.HALF_FLOAT
	}
	description := C.image_description{kind: C.MEM_OBJECT_IMAGE2D, width: C.size_t(image.Width), height: C.size_t(image.Height)}
	return m.memory(C.clCreateImage(m.api, m.context, constantMemory, &format, &description, unsafe.Pointer(&image.Data[0])))
}
