// The part of the CUDA driver API that is used. All of it is in version 11.4, but for cuLaunchKernelEx.

#include <stdbool.h>

typedef unsigned long long device_address;

enum {
	INVALID_VALUE = 1,
	NO_DEVICE = 100,
	COMPUTE_CAPABILITY_MAJOR = 75,
	COMPUTE_CAPABILITY_MINOR = 76,
	STREAM_NON_BLOCKING = 1,
	CAPTURE_THREAD_LOCAL = 1,
	MAX_DYNAMIC_SHARED_SIZE_BYTES = 8,
	PROGRAMMATIC_STREAM_SERIALIZATION = 6,
	POINTER_MEMORY_TYPE = 2,
	// The last two are the driver's memory types. It does not know of pageable memory.
	PAGEABLE_MEMORY = 0,
	PAGE_LOCKED_MEMORY = 1,
	DEVICE_MEMORY = 2,
};

#define FUNCTIONS(CODE, OBJECT, TEXT) \
	CODE(cuGetErrorName, (int code, const char **text), (code, text)) \
	CODE(cuGetErrorString, (int code, const char **text), (code, text)) \
	CODE(cuInit, (unsigned flags), (flags)) \
	CODE(cuDriverGetVersion, (int *version), (version)) \
	CODE(cuDeviceGet, (int *device, int ordinal), (device, ordinal)) \
	CODE(cuDeviceGetName, (char *name, int room, int device), (name, room, device)) \
	CODE(cuDeviceGetAttribute, (int *value, int attribute, int device), (value, attribute, device)) \
	CODE(cuDevicePrimaryCtxRetain, (handle *context, int device), (context, device)) \
	CODE(cuCtxPushCurrent_v2, (handle context), (context)) \
	CODE(cuCtxPopCurrent_v2, (handle *context), (context)) \
	CODE(cuModuleLoadData, (handle *module, const void *image), (module, image)) \
	CODE(cuModuleGetFunction, (handle *function, handle module, const char *name), (function, module, name)) \
	CODE(cuFuncSetAttribute, (handle function, int attribute, int value), (function, attribute, value)) \
	CODE(cuPointerGetAttribute, (void *value, int attribute, device_address address), (value, attribute, address)) \
	CODE(cuModuleUnload, (handle module), (module)) \
	CODE(cuMemAlloc_v2, (device_address *address, size_t bytes), (address, bytes)) \
	CODE(cuMemFree_v2, (device_address address), (address)) \
	CODE(cuMemAllocHost_v2, (void **address, size_t bytes), (address, bytes)) \
	CODE(cuMemFreeHost, (void *address), (address)) \
	CODE(cuMemcpyHtoD_v2, (device_address to, const void *from, size_t bytes), (to, from, bytes)) \
	CODE(cuMemcpyHtoDAsync_v2, (device_address to, const void *from, size_t bytes, handle stream), (to, from, bytes, stream)) \
	CODE(cuMemcpyDtoHAsync_v2, (void *to, device_address from, size_t bytes, handle stream), (to, from, bytes, stream)) \
	CODE(cuMemcpyDtoDAsync_v2, (device_address to, device_address from, size_t bytes, handle stream), (to, from, bytes, stream)) \
	CODE(cuStreamCreate, (handle *stream, unsigned flags), (stream, flags)) \
	CODE(cuStreamSynchronize, (handle stream), (stream)) \
	CODE(cuStreamDestroy_v2, (handle stream), (stream)) \
	CODE(cuStreamBeginCapture_v2, (handle stream, int mode), (stream, mode)) \
	CODE(cuStreamEndCapture, (handle stream, handle *graph), (stream, graph)) \
	CODE(cuGraphInstantiateWithFlags, (handle *executable, handle graph, unsigned long long flags), (executable, graph, flags)) \
	CODE(cuGraphLaunch, (handle executable, handle stream), (executable, stream)) \
	CODE(cuGraphDestroy, (handle graph), (graph)) \
	CODE(cuGraphExecDestroy, (handle executable), (executable)) \
	CODE(cuEventCreate, (handle *event, unsigned flags), (event, flags)) \
	CODE(cuEventRecord, (handle event, handle stream), (event, stream)) \
	CODE(cuEventElapsedTime, (float *milliseconds, handle start, handle end), (milliseconds, start, end)) \
	CODE(cuEventDestroy_v2, (handle event), (event)) \
	CODE(cuLaunchKernel, \
		(handle function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz, unsigned shared, handle stream, void **arguments, void **extra), \
		(function, gx, gy, gz, bx, by, bz, shared, stream, arguments, extra))
#define OPTIONAL_FUNCTIONS(CODE) \
	CODE(cuLaunchKernelEx, (const void *configuration, handle function, void **arguments, void **extra), (configuration, function, arguments, extra))
#include "../dl/bind.h"

typedef struct {
	int id;
	union {
		char room[64];
		void *alignment;
		int allowed;
	} value;
} launch_attribute;

typedef struct {
	unsigned grid[3], block[3], shared;
	handle stream;
	launch_attribute *attributes;
	unsigned count;
} launch_configuration;

// Launches a kernel whose every argument takes 64 bits. If overlap is set, it may start before the
// kernel ahead of it has finished.
static inline result launch(const functions *table, handle function, unsigned groups, unsigned threads, unsigned shared,
		bool overlap, handle stream, uint64_t *values, int count) {
	void *arguments[count];
	for (int i = 0; i < count; i++) arguments[i] = &values[i];
	if (!overlap) return cuLaunchKernel(table, function, groups, 1, 1, threads, 1, 1, shared, stream, arguments, NULL);
	launch_attribute attribute = {PROGRAMMATIC_STREAM_SERIALIZATION};
	attribute.value.allowed = 1;
	const launch_configuration configuration = {{groups, 1, 1}, {threads, 1, 1}, shared, stream, &attribute, 1};
	return cuLaunchKernelEx(table, &configuration, function, arguments, NULL);
}

// Gives the kind of memory at an address as the result's object.
static inline result memory_kind(const functions *table, device_address address) {
	unsigned kind = PAGEABLE_MEMORY;
	result r = cuPointerGetAttribute(table, &kind, POINTER_MEMORY_TYPE, address);
	r.object = r.code == 0 && kind <= DEVICE_MEMORY ? kind : PAGEABLE_MEMORY;
	if (r.code == INVALID_VALUE) r.code = 0;
	return r;
}
