//go:build cgo && unix

package opencl

// #include "api.h"
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"unsafe"

	"github.com/layoutopt/layoutopt/internal/kernels/gpu"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/backend"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/dl"
)

type driver struct {
	api                       *C.functions
	platform, device, context C.handle
	name, version, options    string
	images                    bool
}

// Open returns the first GPU, or failing that the first device of any kind.
func Open() (backend.Device, error) {
	names := []string{"libOpenCL.so.1", "libOpenCL.so", "/System/Library/Frameworks/OpenCL.framework/OpenCL"}
	name := os.Getenv(LibraryVariable)
	if name != "" {
		names = []string{name}
	}
	library, err := dl.Open(names...)
	if err != nil {
		return nil, fmt.Errorf("no OpenCL loader (%w): install one, such as ocl-icd-libopencl1, and the GPU's OpenCL driver", err)
	}
	d := &driver{api: new(C.functions)}
	missing := C.bind_functions(d.api, library)
	if missing != nil {
		return nil, fmt.Errorf("the OpenCL loader has no %s: install one for version 1.2 or later", C.GoString(missing))
	}
	if err := d.choose(os.Getenv(DeviceVariable)); err != nil {
		return nil, err
	}
	if err := d.describe(); err != nil {
		return nil, err
	}
	properties, device := [...]C.handle{C.CONTEXT_PLATFORM, d.platform, 0}, d.device
	created := C.clCreateContext(d.api, &properties[0], 1, &device, nil, nil)
	if err := check(created); err != nil {
		return nil, err
	}
	d.context = created.object
	return gpu.NewDevice(d), nil
}

func (d *driver) choose(wanted string) error {
	platforms, err := list(C.PLATFORM_NOT_FOUND, func(room C.uint32_t, to *C.handle, count *C.uint32_t) C.result {
		return C.clGetPlatformIDs(d.api, room, to, count)
	})
	if err != nil {
		return err
	}
	for _, kinds := range []C.uint64_t{C.DEVICE_TYPE_GPU, C.DEVICE_TYPE_ANY} {
		for _, d.platform = range platforms {
			devices, failure := list(C.DEVICE_NOT_FOUND, func(room C.uint32_t, to *C.handle, count *C.uint32_t) C.result {
				return C.clGetDeviceIDs(d.api, d.platform, kinds, room, to, count)
			})
			err = cmp.Or(err, failure) // one broken platform does not hide the others
			for _, d.device = range devices {
				if d.name, failure = d.text(C.DEVICE_NAME); failure != nil || strings.Contains(strings.ToLower(d.name), strings.ToLower(wanted)) {
					return failure
				}
			}
		}
	}
	if wanted != "" {
		return errors.Join(fmt.Errorf("no OpenCL device has %q in its name, as %s asks", wanted, DeviceVariable), err)
	}
	return errors.Join(errors.New("no OpenCL device: install the GPU's OpenCL driver, or pocl-opencl-icd to run on the CPU"), err)
}

// list returns the handles that get gives. It says that there are none with that code.
func list(none C.int, get func(room C.uint32_t, to *C.handle, count *C.uint32_t) C.result) ([]C.handle, error) {
	var handles [64]C.handle
	var count C.uint32_t
	r := get(C.uint32_t(len(handles)), &handles[0], &count)
	if r.code == none {
		return nil, nil
	}
	if err := check(r); err != nil {
		return nil, err
	}
	return handles[:min(int(count), len(handles))], nil
}

func (d *driver) describe() error {
	var rounding C.uint64_t
	var images C.uint32_t
	deviceVersion, deviceErr := d.text(C.DEVICE_VERSION)
	driverVersion, driverErr := d.text(C.DRIVER_VERSION)
	if err := cmp.Or(deviceErr, driverErr,
		check(C.clGetDeviceInfo(d.api, d.device, C.DEVICE_SINGLE_FP_CONFIG, C.sizeof_uint64_t, unsafe.Pointer(&rounding), nil)),
		check(C.clGetDeviceInfo(d.api, d.device, C.DEVICE_IMAGE_SUPPORT, C.sizeof_uint32_t, unsafe.Pointer(&images), nil)),
	); err != nil {
		return err
	}
	// Some compilers print a count of their warnings, unless there are none.
	d.version, d.images, d.options = deviceVersion+" "+driverVersion, images != 0, "-cl-std=CL1.2 -w"
	if rounding&C.FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0 {
		d.options += " -cl-fp32-correctly-rounded-divide-sqrt"
	}
	return nil
}

func (d *driver) text(what C.uint32_t) (string, error) {
	return text(func(room C.size_t, to unsafe.Pointer, size *C.size_t) C.result {
		return C.clGetDeviceInfo(d.api, d.device, what, room, to, size)
	})
}

// text asks get how long a string is, and then for the string.
func text(get func(room C.size_t, to unsafe.Pointer, size *C.size_t) C.result) (string, error) {
	var size C.size_t
	if err := check(get(0, nil, &size)); err != nil {
		return "", err
	}
	data := make([]byte, size+1)
	err := check(get(size, unsafe.Pointer(&data[0]), nil))
	return strings.Trim(string(data), "\x00 \n"), err
}

func (d *driver) Target() gpu.Target { return gpu.Target{API: catalog.OpenCL} }
func (d *driver) Name() string       { return d.name }
func (d *driver) Compiler() string   { return d.name + " " + d.version + " " + d.options }

// meanings has the errors that are not faults of this package.
var meanings = map[C.int]string{
	-2: "the device is not available", -3: "the driver has no compiler", -4: "out of device memory",
	-5: "out of resources on the device", -6: "out of host memory", -10: "the device lacks the image format",
	-11: "the kernels did not compile", -54: "the device cannot run so many threads together", -61: "the buffer is too large for the device",
}

func check(r C.result) error {
	if r.code == 0 {
		return nil
	}
	return fmt.Errorf("%s: %s (OpenCL error %d)", C.GoString(r.function), cmp.Or(meanings[r.code], "failed"), r.code)
}

// An owner holds some of the driver's objects.
type owner struct {
	*driver
	held gpu.Resources
}

// acquire returns the object of a result, and notes how to release it.
func (o *owner) acquire(created C.result, release func(C.handle) C.result) (C.handle, error) {
	if created.code == 0 {
		o.held = append(o.held, func() error { return check(release(created.object)) })
	}
	return created.object, check(created)
}

func (o *owner) memory(created C.result) (C.handle, error) {
	return o.acquire(created, func(h C.handle) C.result { return C.clReleaseMemObject(o.api, h) })
}

func (o *owner) Close() error { return o.held.Release() }
