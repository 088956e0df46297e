//go:build cgo && unix

package cuda

// #include <stdlib.h>
// #include "api.h"
import "C"

import (
	"fmt"
	"unsafe"

	"github.com/layoutopt/layoutopt/internal/kernels/gpu"
)

// code is a loaded cubin or PTX image.
type code struct {
	owner
	handle C.handle
}

func (d *driver) Compile(source string) (gpu.Code, []byte, error) {
	image, _, err := d.compiler.Compile(source, d.compiler.Target)
	if err != nil {
		return nil, nil, err
	}
	c, err := d.Load(image)
	return c, image, err
}

func (d *driver) Load(image []byte) (gpu.Code, error) {
	c := &code{owner: owner{driver: d}}
	if err := c.setUp(func() error {
		// The driver may read the image again when it loads a function lazily.
		kept := C.CBytes(image)
		c.held = append(c.held, func() error {
			C.free(kept)
			return nil
		})
		var handle C.handle
		err := c.acquire(C.cuModuleLoadData(c.api, &handle, kept), func() C.result { return C.cuModuleUnload(c.api, handle) })
		c.handle = handle
		return err
	}); err != nil {
		return nil, err
	}
	return c, nil
}

// buffer is a constant in the device's memory.
type buffer struct {
	owner
	address C.device_address
}

func (d *driver) Upload(c gpu.Constant) (gpu.Buffer, error) {
	b := &buffer{owner: owner{driver: d}}
	if err := b.setUp(func() (err error) {
		if b.address, err = b.allocate(len(c.Data)); err != nil {
			return err
		}
		if err := b.check(C.cuMemcpyHtoD_v2(b.api, b.address, unsafe.Pointer(&c.Data[0]), C.size_t(len(c.Data)))); err != nil {
			return err
		}
		// A copy from pageable memory returns once it is staged, and our streams do not wait for the default one.
		return b.check(C.cuStreamSynchronize(b.api, 0))
	}); err != nil {
		return nil, err
	}
	return b, nil
}

type module struct {
	*driver
	commands   []gpu.Command
	arenaBytes int
	overlap    bool
	functions  map[string]C.handle
	constants  []gpu.Buffer
}

func (d *driver) NewModule(p *gpu.Plan, codes map[string]gpu.Code, constants []gpu.Buffer) (gpu.Module, error) {
	m := &module{driver: d, commands: p.Commands, arenaBytes: p.ArenaBytes, overlap: p.Overlap, functions: map[string]C.handle{}, constants: constants}
	return m, m.current(func() error {
		for _, k := range p.Kernels {
			if err := m.findFunction(k, codes[k.Name].(*code)); err != nil {
				return err
			}
		}
		return nil
	})
}

// defaultSharedBytes is the shared memory that a kernel may have without asking for more.
const defaultSharedBytes = 48 << 10

func (m *module) findFunction(k gpu.Kernel, c *code) error {
	var function C.handle
	name := C.CString(k.Name)
	defer C.free(unsafe.Pointer(name))
	if err := m.check(C.cuModuleGetFunction(m.api, &function, c.handle, name)); err != nil {
		return err
	}
	m.functions[k.Name] = function
	if k.SharedBytes <= defaultSharedBytes {
		return nil
	}
	if err := m.check(C.cuFuncSetAttribute(m.api, function, C.MAX_DYNAMIC_SHARED_SIZE_BYTES, C.int(k.SharedBytes))); err != nil {
		return fmt.Errorf("%d bytes of shared memory: %w", k.SharedBytes, err)
	}
	return nil
}
