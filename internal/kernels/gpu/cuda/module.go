//go:build cgo && unix

package cuda

// #include <stdlib.h>
// #include "api.h"
import "C"

import (
	"unsafe"

	"github.com/layoutopt/layoutopt/internal/kernels/gpu"
)

type module struct {
	owner
	steps      []gpu.Step
	arenaBytes int
	functions  map[string]C.handle
	constants  C.device_address
}

func (d *driver) Compile(p *gpu.Plan) (gpu.Module, []byte, error) {
	image, _, err := d.compiler.Compile(p.Source, d.compiler.Target)
	if err != nil {
		return nil, nil, err
	}
	m, err := d.Load(p, image)
	return m, image, err
}

func (d *driver) Load(p *gpu.Plan, image []byte) (gpu.Module, error) {
	m := &module{owner: owner{driver: d}, steps: p.Steps, arenaBytes: p.ArenaBytes, functions: map[string]C.handle{}}
	if err := m.setUp(func() error {
		if err := m.loadFunctions(image); err != nil {
			return err
		}
		return m.upload(p.Constants)
	}); err != nil {
		return nil, err
	}
	return m, nil
}

func (m *module) loadFunctions(image []byte) error {
	// The driver may read the image again when it loads a function lazily.
	kept := C.CBytes(image)
	m.held = append(m.held, func() error {
		C.free(kept)
		return nil
	})
	var code C.handle
	if err := m.acquire(C.cuModuleLoadData(m.api, &code, kept), func() C.result { return C.cuModuleUnload(m.api, code) }); err != nil {
		return err
	}
	for _, step := range m.steps {
		for _, launch := range step.Launches {
			var function C.handle
			name := C.CString(launch.Kernel)
			err := m.check(C.cuModuleGetFunction(m.api, &function, code, name))
			C.free(unsafe.Pointer(name))
			if err != nil {
				return err
			}
			m.functions[launch.Kernel] = function
		}
	}
	return nil
}

func (m *module) upload(constants []byte) (err error) {
	if m.constants, err = m.allocate(len(constants)); err != nil {
		return err
	}
	if err := m.check(C.cuMemcpyHtoD_v2(m.api, m.constants, unsafe.Pointer(&constants[0]), C.size_t(len(constants)))); err != nil {
		return err
	}
	// A copy from pageable memory returns once it is staged, and our streams do not wait for the default one.
	return m.check(C.cuStreamSynchronize(m.api, 0))
}
