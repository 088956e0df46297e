// The part of OpenCL 1.2 that is used.

#include <stddef.h>
#include <stdint.h>

enum {
	DEVICE_NOT_FOUND = -1,
	PLATFORM_NOT_FOUND = -1001,
	DEVICE_TYPE_GPU = 1 << 2,
	DEVICE_TYPE_ANY = 1 << 1 | 1 << 2 | 1 << 3, // CPUs, GPUs and accelerators
	DEVICE_IMAGE_SUPPORT = 0x1016,
	DEVICE_SINGLE_FP_CONFIG = 0x101B,
	DEVICE_NAME = 0x102B,
	DRIVER_VERSION = 0x102D,
	DEVICE_VERSION = 0x102F,
	CONTEXT_PLATFORM = 0x1084,
	FP_CORRECTLY_ROUNDED_DIVIDE_SQRT = 1 << 7,
	QUEUE_PROFILING_ENABLE = 1 << 1,
	MEM_READ_WRITE = 1 << 0,
	MEM_READ_ONLY = 1 << 2,
	MEM_COPY_HOST_PTR = 1 << 5,
	MEM_OBJECT_IMAGE2D = 0x10F1,
	RGBA = 0x10B5,
	HALF_FLOAT = 0x10DD,
	FLOAT = 0x10DE,
	PROGRAM_BINARY_SIZES = 0x1165,
	PROGRAM_BINARIES = 0x1166,
	PROGRAM_BUILD_LOG = 0x1183,
	PROFILING_COMMAND_START = 0x1282,
	PROFILING_COMMAND_END = 0x1283,
};

typedef struct {
	uint32_t order, element;
} image_format;

typedef struct {
	uint32_t kind;
	size_t width, height, depth, array_size, row_pitch, slice_pitch;
	uint32_t mip_levels, samples;
	uintptr_t buffer;
} image_description;

#define FUNCTIONS(CODE, OBJECT, TEXT) \
	CODE(clGetPlatformIDs, (uint32_t room, handle *platforms, uint32_t *count), (room, platforms, count)) \
	CODE(clGetDeviceIDs, (handle platform, uint64_t kinds, uint32_t room, handle *devices, uint32_t *count), (platform, kinds, room, devices, count)) \
	CODE(clGetDeviceInfo, (handle device, uint32_t what, size_t room, void *value, size_t *size), (device, what, room, value, size)) \
	OBJECT(clCreateContext, (const handle *properties, uint32_t count, const handle *devices, void *notify, void *data), \
		(properties, count, devices, notify, data)) \
	OBJECT(clCreateCommandQueue, (handle context, handle device, uint64_t properties), (context, device, properties)) \
	OBJECT(clCreateBuffer, (handle context, uint64_t flags, size_t bytes, void *data), (context, flags, bytes, data)) \
	OBJECT(clCreateImage, (handle context, uint64_t flags, const image_format *format, const image_description *description, void *data), \
		(context, flags, format, description, data)) \
	OBJECT(clCreateProgramWithSource, (handle context, uint32_t count, char **texts, const size_t *sizes), (context, count, texts, sizes)) \
	OBJECT(clCreateProgramWithBinary, (handle context, uint32_t count, const handle *devices, const size_t *sizes, void **binaries, int *codes), \
		(context, count, devices, sizes, binaries, codes)) \
	CODE(clBuildProgram, (handle program, uint32_t count, const handle *devices, const char *options, void *notify, void *data), \
		(program, count, devices, options, notify, data)) \
	CODE(clGetProgramInfo, (handle program, uint32_t what, size_t room, void *value, size_t *size), (program, what, room, value, size)) \
	CODE(clGetProgramBuildInfo, (handle program, handle device, uint32_t what, size_t room, void *value, size_t *size), \
		(program, device, what, room, value, size)) \
	OBJECT(clCreateKernel, (handle program, const char *name), (program, name)) \
	CODE(clSetKernelArg, (handle kernel, uint32_t index, size_t size, const void *value), (kernel, index, size, value)) \
	CODE(clEnqueueNDRangeKernel, \
		(handle queue, handle kernel, uint32_t axes, const size_t *first, const size_t *all, const size_t *group, uint32_t waits, const handle *awaited, handle *event), \
		(queue, kernel, axes, first, all, group, waits, awaited, event)) \
	CODE(clEnqueueWriteBuffer, \
		(handle queue, handle buffer, uint32_t blocking, size_t offset, size_t bytes, const void *from, uint32_t waits, const handle *awaited, handle *event), \
		(queue, buffer, blocking, offset, bytes, from, waits, awaited, event)) \
	CODE(clEnqueueWriteImage, \
		(handle queue, handle image, uint32_t blocking, const size_t *origin, const size_t *region, size_t row_pitch, size_t slice_pitch, \
			const void *from, uint32_t waits, const handle *awaited, handle *event), \
		(queue, image, blocking, origin, region, row_pitch, slice_pitch, from, waits, awaited, event)) \
	CODE(clEnqueueReadBuffer, \
		(handle queue, handle buffer, uint32_t blocking, size_t offset, size_t bytes, void *to, uint32_t waits, const handle *awaited, handle *event), \
		(queue, buffer, blocking, offset, bytes, to, waits, awaited, event)) \
	CODE(clEnqueueCopyBuffer, \
		(handle queue, handle from, handle to, size_t from_offset, size_t to_offset, size_t bytes, uint32_t waits, const handle *awaited, handle *event), \
		(queue, from, to, from_offset, to_offset, bytes, waits, awaited, event)) \
	CODE(clFinish, (handle queue), (queue)) \
	CODE(clGetEventProfilingInfo, (handle event, uint32_t what, size_t room, void *value, size_t *size), (event, what, room, value, size)) \
	CODE(clReleaseEvent, (handle event), (event)) \
	CODE(clReleaseKernel, (handle kernel), (kernel)) \
	CODE(clReleaseProgram, (handle program), (program)) \
	CODE(clReleaseMemObject, (handle memory), (memory)) \
	CODE(clReleaseCommandQueue, (handle queue), (queue))
#include "../dl/bind.h"
