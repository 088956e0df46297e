//go:build cgo && unix

package cuda

// #include "api.h"
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/layoutopt/layoutopt/internal/kernels/gpu"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/backend"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/dl"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/nvrtc"
)

const (
	// leastCapability is the first with dp4a.
	leastCapability = 61
	// Programmatic dependent launch takes this capability, and this driver to capture it in a graph.
	overlapCapability, overlapVersion = 90, 12030
)

type driver struct {
	api      *C.functions
	context  C.handle
	name     string
	compiler *nvrtc.Compiler
	target   gpu.Target
}

// Open returns the first device that CUDA_VISIBLE_DEVICES leaves. It shares the device's primary
// context with any other CUDA code in the process, and never releases it.
func Open() (backend.Device, error) {
	const advice = "install NVIDIA's driver, version 470 or later"
	library, err := dl.Open(cmp.Or(os.Getenv(Variable), "libcuda.so.1"))
	if err != nil {
		return nil, fmt.Errorf("no CUDA driver (%w): %s", err, advice)
	}
	d := &driver{api: new(C.functions)}
	missing := C.bind_functions(d.api, library)
	if missing != nil {
		return nil, fmt.Errorf("the CUDA driver has no %s: %s", C.GoString(missing), advice)
	}
	r := C.cuInit(d.api, 0)
	if r.code == C.NO_DEVICE {
		return nil, fmt.Errorf("%w: check nvidia-smi and CUDA_VISIBLE_DEVICES", d.check(r))
	}
	if err := d.check(r); err != nil {
		return nil, err
	}
	if err := d.choose(); err != nil {
		return nil, err
	}
	return gpu.NewDevice(d), nil
}

// choose picks the device and its compiler.
func (d *driver) choose() (err error) {
	var device, version, major, minor C.int
	var name [256]C.char
	if err := d.check(C.cuDeviceGet(d.api, &device, 0)); err != nil {
		return err
	}
	if err := cmp.Or(
		d.check(C.cuDriverGetVersion(d.api, &version)),
		d.check(C.cuDeviceGetName(d.api, &name[0], C.int(len(name)-1), device)),
		d.check(C.cuDeviceGetAttribute(d.api, &major, C.COMPUTE_CAPABILITY_MAJOR, device)),
		d.check(C.cuDeviceGetAttribute(d.api, &minor, C.COMPUTE_CAPABILITY_MINOR, device)),
	); err != nil {
		return err
	}
	d.name = C.GoString(&name[0])
	capability := int(10*major + minor)
	if capability < leastCapability {
		return fmt.Errorf("%s has compute capability %d.%d, and CUDA kernels need 6.1: use the opencl target", d.name, major, minor)
	}
	if d.compiler, err = nvrtc.Open(int(version/1000), capability); err != nil {
		return err
	}
	d.target = gpu.Target{API: catalog.CUDA, Capability: catalog.Capability(capability)}
	if described, err := catalog.Describe(catalog.CUDA, d.name); err == nil && described.Tensor.F16 == 0 {
		d.target.Capability = min(d.target.Capability, catalog.NoTensorCores)
	}
	d.target.Overlap = d.compiler.Architecture >= overlapCapability && version >= overlapVersion && d.api.cuLaunchKernelEx != nil &&
		!strings.EqualFold(os.Getenv(OverlapVariable), "off")
	var context C.handle
	err = d.check(C.cuDevicePrimaryCtxRetain(d.api, &context, device))
	d.context = context
	return err
}

func (d *driver) Target() gpu.Target { return d.target }
func (d *driver) Name() string       { return d.name }

func (d *driver) Compiler() string {
	return fmt.Sprintf("NVRTC %d.%d for %s on %s", d.compiler.Major, d.compiler.Minor, d.compiler.Target, d.name)
}

func (d *driver) check(r C.result) error {
	if r.code == 0 {
		return nil
	}
	var name, meaning *C.char
	if C.cuGetErrorName(d.api, r.code, &name).code != 0 || C.cuGetErrorString(d.api, r.code, &meaning).code != 0 {
		return fmt.Errorf("%s: CUDA error %d", C.GoString(r.function), r.code)
	}
	return fmt.Errorf("%s: %s (%s)", C.GoString(r.function), C.GoString(meaning), C.GoString(name))
}

// current calls f with the context current. That belongs to a thread, so the goroutine stays on
// its own meanwhile, and leaves it as it was.
func (d *driver) current(f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := d.check(C.cuCtxPushCurrent_v2(d.api, d.context)); err != nil {
		return err
	}
	err := f()
	return errors.Join(err, d.check(C.cuCtxPopCurrent_v2(d.api, nil)))
}

// An owner holds some of the driver's objects.
type owner struct {
	*driver
	held gpu.Resources
}

// acquire checks the result of making something, and if it was made, notes how to release it.
func (o *owner) acquire(made C.result, release func() C.result) error {
	if made.code == 0 {
		o.held = append(o.held, func() error { return o.check(release()) })
	}
	return o.check(made)
}

func (o *owner) allocate(bytes int) (C.device_address, error) {
	var address C.device_address
	err := o.acquire(C.cuMemAlloc_v2(o.api, &address, C.size_t(bytes)), func() C.result { return C.cuMemFree_v2(o.api, address) })
	if err != nil {
		return 0, fmt.Errorf("%d bytes on %s: %w", bytes, o.name, err)
	}
	return address, nil
}

// setUp calls f with the context current, and releases everything if it fails.
func (o *owner) setUp(f func() error) error {
	if err := o.current(f); err != nil {
		return errors.Join(err, o.Close())
	}
	return nil
}

func (o *owner) Close() error { return o.current(o.held.Release) }
