// A double of the CUDA driver, as strict and as lazy as its documentation allows: work runs only
// when its own stream is waited for, new memory holds garbage, and each allocation ends at a guard page.

#include <chrono>
#include <dlfcn.h>
#include <functional>
#include <map>
#include <set>
#include <stdint.h>
#include <string>
#include <sys/mman.h>
#include <unistd.h>
#include <vector>

#include "call.h"
#include "machine.h"

namespace {

enum {
	SUCCESS = 0, INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NOT_INITIALIZED = 3, NO_DEVICE = 100, INVALID_DEVICE = 101,
	INVALID_IMAGE = 200, INVALID_CONTEXT = 201, INVALID_HANDLE = 400, ILLEGAL_STATE = 401, NOT_FOUND = 500,
	NOT_READY = 600, CAPTURE_UNSUPPORTED = 900, CAPTURE_WRONG_THREAD = 908, UNKNOWN = 999,
};

using Work = std::vector<std::function<void()>>;
struct Stream {
	Work pending, *captured = nullptr;
	bool after_kernel = false;
};
struct Event {
	bool reached = false;
	std::chrono::steady_clock::time_point time;
};
struct Function {
	std::string name;
	const Entry *entry;
	unsigned max_shared_bytes = 48 << 10;
};
struct Module {
	void *library;
	std::map<std::string, Function> functions;
};

bool initialized;
int primary; // whose address is the context
Stream default_stream;
thread_local int contexts_pushed;
thread_local Stream *capturing;

enum Kind { STREAM, EVENT, GRAPH, EXECUTABLE, MODULE, FUNCTION };
std::set<std::pair<Kind, const void *>> handles;

template <class T> int create(Kind kind, T **out, T *object) { return handles.insert({kind, *out = object}), SUCCESS; }
template <class T> int destroy(Kind kind, T *object) { return handles.erase({kind, object}), delete object, SUCCESS; }
bool live(Kind kind, const void *object) { return handles.count({kind, object}) != 0; }

// A heap holds the size of each allocation, by its address.
struct Heap : std::map<char *, size_t> {
	static size_t page() { return sysconf(_SC_PAGESIZE); }
	static size_t up(size_t n, size_t unit) { return (n + unit - 1) / unit * unit; }

	int allocate(char **out, size_t bytes) {
		const size_t room = up(bytes, page());
		char *pages = (char *)mmap(nullptr, room + page(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		if (pages == MAP_FAILED || mprotect(pages + room, page(), PROT_NONE) != 0) return OUT_OF_MEMORY;
		memset(pages, 0xff, room);
		return emplace(*out = pages + room - up(bytes, 256), bytes), SUCCESS;
	}

	int release(char *start) {
		const size_t room = up(at(start), page());
		munmap(start + up(at(start), 256) - room, room + page());
		return erase(start), SUCCESS;
	}

	bool holds(const char *start, size_t bytes) const {
		auto next = upper_bound((char *)start);
		return next != begin() && (--next, start + bytes <= next->first + next->second);
	}
} device, locked;

int submit(Stream *s, std::function<void()> work) {
	s->after_kernel = false;
	return (s->captured ? *s->captured : s->pending).push_back(work), SUCCESS;
}

int copy(Stream *s, char *to, const char *from, size_t bytes) { return submit(s, [=] { memcpy(to, from, bytes); }); }

// DOUBLE_CAPABILITY is the compute capability, 90 by default.
int capability() { return setting("DOUBLE_CAPABILITY", 90); }

struct LaunchAttribute {
	int id;
	alignas(8) int value[16];
};
struct LaunchConfiguration {
	unsigned grid[3], block[3], shared;
	Stream *stream;
	const LaunchAttribute *attributes;
	unsigned count;
};

int enqueue(const LaunchConfiguration &c, Function *f, void **arguments, void **extra) {
	REQUIRE(live(FUNCTION, f), INVALID_HANDLE);
	REQUIRE(c.grid[0] >= 1 && c.grid[0] <= INT32_MAX && c.block[0] >= 1 && (int)c.block[0] <= f->entry->max_threads, INVALID_VALUE);
	REQUIRE(f->entry->arity * 8 <= 4096 && c.shared <= f->max_shared_bytes, INVALID_VALUE);
	// All that is modelled.
	REQUIRE(c.grid[1] == 1 && c.grid[2] == 1 && c.block[0] % 32 == 0 && c.block[1] == 1 && c.block[2] == 1 && extra == nullptr, INVALID_VALUE);
	REQUIRE(c.count == 0 || (c.count == 1 && c.attributes->id == 6 && c.attributes->value[0] == 1), INVALID_VALUE);
	const bool overlaps = c.count == 1;
	REQUIRE(!overlaps || (capability() >= 90 && c.stream->after_kernel), INVALID_VALUE);

	std::vector<uint64_t> values;
	for (int i = 0; i < f->entry->arity; i++) values.push_back(*(uint64_t *)arguments[i]);
	char *arena = (char *)values[0];
	REQUIRE(device.count(arena), INVALID_VALUE);
	Launch l = {nullptr, f->entry, c.grid[0], c.block[0], c.shared, overlaps, arena, arena + device[arena]};
	submit(c.stream, [l, values, name = f->name]() mutable { l.name = name.c_str(), run(l, values.data()); });
	return c.stream->after_kernel = true, SUCCESS;
}

} // namespace

#define INITIALIZED ENTER(UNKNOWN); REQUIRE(initialized, NOT_INITIALIZED)
#define IN_CONTEXT INITIALIZED; REQUIRE(contexts_pushed > 0, INVALID_CONTEXT)
#define NOT_CAPTURING IN_CONTEXT; REQUIRE(capturing == nullptr, CAPTURE_UNSUPPORTED)
#define ON_STREAM(s) IN_CONTEXT; REQUIRE(live(STREAM, s), INVALID_HANDLE)

extern "C" {

int cuGetErrorName(int code, const char **text) { return *text = code == NO_DEVICE ? "CUDA_ERROR_NO_DEVICE" : "CUDA_ERROR", SUCCESS; }
int cuGetErrorString(int, const char **text) { return *text = "the double refuses", SUCCESS; }

int cuInit(unsigned flags) {
	ENTER(NO_DEVICE);
	REQUIRE(flags == 0, INVALID_VALUE);
	return initialized = true, SUCCESS;
}

// DOUBLE_DRIVER is the version, 13000 by default.
int cuDriverGetVersion(int *version) {
	ENTER(UNKNOWN);
	return *version = setting("DOUBLE_DRIVER", 13000), SUCCESS;
}

int cuDeviceGet(int *d, int ordinal) {
	INITIALIZED;
	REQUIRE(ordinal == 0, INVALID_DEVICE);
	return *d = 7, SUCCESS;
}

// DOUBLE_NAME is the name, if it is set.
int cuDeviceGetName(char *name, int room, int d) {
	INITIALIZED;
	REQUIRE(d == 7, INVALID_DEVICE);
	return snprintf(name, room, "%s", getenv("DOUBLE_NAME") ?: "Driver double"), SUCCESS;
}

int cuDeviceGetAttribute(int *value, int attribute, int d) {
	INITIALIZED;
	REQUIRE(d == 7 && (attribute == 75 || attribute == 76), INVALID_VALUE);
	return *value = attribute == 75 ? capability() / 10 : capability() % 10, SUCCESS;
}

int cuDevicePrimaryCtxRetain(int **context, int d) {
	INITIALIZED;
	REQUIRE(d == 7, INVALID_DEVICE);
	return *context = &primary, SUCCESS;
}

int cuCtxPushCurrent_v2(int *context) {
	INITIALIZED;
	REQUIRE(context == &primary, INVALID_CONTEXT);
	return contexts_pushed++, SUCCESS;
}

int cuCtxPopCurrent_v2(int **context) {
	const bool pushed = contexts_pushed > 0;
	contexts_pushed -= pushed; // even if it is made to fail, so that later tests start clean
	INITIALIZED;
	REQUIRE(pushed, INVALID_CONTEXT);
	if (context != nullptr) *context = &primary;
	return SUCCESS;
}

int cuModuleLoadData(Module **m, const char *image) {
	NOT_CAPTURING;
	static int serial; // dlopen knows a library by its path
	const std::string path = getenv("DOUBLE_HOME") + ("/module" + std::to_string(getpid()) + "-" + std::to_string(serial++));
	uint64_t size;
	memcpy(&size, image, sizeof size);
	FILE *file = fopen(path.c_str(), "wb");
	if (file == nullptr) return UNKNOWN;
	fwrite(image + sizeof size, 1, size, file), fclose(file);
	void *library = dlopen(path.c_str(), RTLD_NOW | RTLD_NODELETE);
	unlink(path.c_str());
	REQUIRE(library != nullptr, INVALID_IMAGE);
	return create(MODULE, m, new Module{library});
}

int cuModuleGetFunction(Function **f, Module *m, const char *name) {
	IN_CONTEXT;
	REQUIRE(live(MODULE, m), INVALID_HANDLE);
	const Entry *entry = (Entry *)dlsym(m->library, (name + std::string("_entry")).c_str());
	REQUIRE(entry != nullptr, NOT_FOUND);
	m->functions[name] = {name, entry};
	return create(FUNCTION, f, &m->functions[name]);
}

int cuFuncSetAttribute(Function *f, int attribute, int value) {
	IN_CONTEXT;
	REQUIRE(live(FUNCTION, f), INVALID_HANDLE);
	const int kib = capability() < 80 ? 64 : capability() == 80 ? 163 : capability() == 90 ? 227 : 99;
	REQUIRE(attribute == 8 && value <= kib << 10, INVALID_VALUE);
	return f->max_shared_bytes = value, SUCCESS;
}

// Memory that the driver did not allocate is an invalid value, which breaks no rule.
int cuPointerGetAttribute(unsigned *type, int attribute, const char *address) {
	IN_CONTEXT;
	REQUIRE(attribute == 2, INVALID_VALUE);
	if (!locked.holds(address, 1) && !device.holds(address, 1)) return INVALID_VALUE;
	return *type = locked.holds(address, 1) ? 1 : 2, SUCCESS;
}

int cuModuleUnload(Module *m) {
	NOT_CAPTURING;
	REQUIRE(live(MODULE, m), INVALID_HANDLE);
	for (auto &named : m->functions) handles.erase({FUNCTION, &named.second});
	return destroy(MODULE, m);
}

int cuMemAlloc_v2(char **address, size_t bytes) {
	NOT_CAPTURING;
	REQUIRE(bytes > 0, INVALID_VALUE);
	return device.allocate(address, bytes);
}

int cuMemFree_v2(char *address) {
	NOT_CAPTURING;
	REQUIRE(device.count(address), INVALID_VALUE);
	return device.release(address);
}

int cuMemAllocHost_v2(char **address, size_t bytes) {
	NOT_CAPTURING;
	REQUIRE(bytes > 0, INVALID_VALUE);
	return locked.allocate(address, bytes);
}

int cuMemFreeHost(char *address) {
	NOT_CAPTURING;
	REQUIRE(locked.count(address), INVALID_VALUE);
	return locked.release(address);
}

// From pageable memory, this returns once the bytes are staged.
int cuMemcpyHtoD_v2(char *to, const char *from, size_t bytes) {
	NOT_CAPTURING;
	REQUIRE(device.holds(to, bytes), INVALID_VALUE);
	return submit(&default_stream, [to, staged = std::string(from, bytes)] {
		if (device.holds(to, staged.size())) staged.copy(to, staged.size());
	});
}

int cuMemcpyHtoDAsync_v2(char *to, const char *from, size_t bytes, Stream *s) {
	ON_STREAM(s);
	REQUIRE(device.holds(to, bytes) && locked.holds(from, bytes), INVALID_VALUE);
	return copy(s, to, from, bytes);
}

int cuMemcpyDtoHAsync_v2(char *to, const char *from, size_t bytes, Stream *s) {
	ON_STREAM(s);
	REQUIRE(locked.holds(to, bytes) && device.holds(from, bytes), INVALID_VALUE);
	return copy(s, to, from, bytes);
}

int cuMemcpyDtoDAsync_v2(char *to, const char *from, size_t bytes, Stream *s) {
	ON_STREAM(s);
	REQUIRE(device.holds(to, bytes) && device.holds(from, bytes) && (to + bytes <= from || from + bytes <= to), INVALID_VALUE);
	return copy(s, to, from, bytes);
}

int cuLaunchKernel(Function *f, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
		unsigned shared, Stream *s, void **arguments, void **extra) {
	ON_STREAM(s);
	return enqueue({{gx, gy, gz}, {bx, by, bz}, shared, s}, f, arguments, extra);
}

int cuLaunchKernelEx(const LaunchConfiguration *c, Function *f, void **arguments, void **extra) {
	ON_STREAM(c->stream);
	return enqueue(*c, f, arguments, extra);
}

int cuStreamCreate(Stream **s, unsigned flags) {
	IN_CONTEXT;
	REQUIRE(flags == 1, INVALID_VALUE); // a blocking stream's capture would break on another thread's upload
	return create(STREAM, s, new Stream);
}

int cuStreamSynchronize(Stream *s) {
	NOT_CAPTURING;
	REQUIRE(s == nullptr || live(STREAM, s), INVALID_HANDLE);
	Work due;
	due.swap((s ? s : &default_stream)->pending);
	for (auto &work : due) work();
	return SUCCESS;
}

int cuStreamDestroy_v2(Stream *s) {
	ON_STREAM(s);
	return destroy(STREAM, s);
}

int cuStreamBeginCapture_v2(Stream *s, int mode) {
	ON_STREAM(s);
	REQUIRE(s->captured == nullptr, ILLEGAL_STATE);
	REQUIRE(mode == 1, INVALID_VALUE); // the global mode would break on another thread's allocation
	return capturing = s, s->after_kernel = false, s->captured = new Work, SUCCESS;
}

int cuStreamEndCapture(Stream *s, Work **graph) {
	Stream *const begun = capturing;
	capturing = nullptr; // a capture ends even if this fails
	ON_STREAM(s);
	REQUIRE(begun == s, CAPTURE_WRONG_THREAD);
	create(GRAPH, graph, s->captured);
	return s->captured = nullptr, SUCCESS;
}

int cuGraphInstantiateWithFlags(Work **executable, Work *graph, unsigned long long flags) {
	IN_CONTEXT;
	REQUIRE(live(GRAPH, graph) && flags == 0, INVALID_VALUE);
	return create(EXECUTABLE, executable, new Work(*graph));
}

int cuGraphLaunch(Work *executable, Stream *s) {
	ON_STREAM(s);
	REQUIRE(live(EXECUTABLE, executable), INVALID_VALUE);
	for (auto &work : *executable) submit(s, work);
	return SUCCESS;
}

int cuGraphDestroy(Work *graph) {
	IN_CONTEXT;
	REQUIRE(live(GRAPH, graph), INVALID_VALUE);
	return destroy(GRAPH, graph);
}

int cuGraphExecDestroy(Work *executable) {
	IN_CONTEXT;
	REQUIRE(live(EXECUTABLE, executable), INVALID_VALUE);
	return destroy(EXECUTABLE, executable);
}

int cuEventCreate(Event **e, unsigned flags) {
	IN_CONTEXT;
	REQUIRE(flags == 0, INVALID_VALUE);
	return create(EVENT, e, new Event);
}

int cuEventRecord(Event *e, Stream *s) {
	ON_STREAM(s);
	REQUIRE(live(EVENT, e), INVALID_HANDLE);
	e->reached = false;
	return submit(s, [e] { *e = {true, std::chrono::steady_clock::now()}; });
}

int cuEventElapsedTime(float *milliseconds, Event *start, Event *end) {
	NOT_CAPTURING;
	REQUIRE(live(EVENT, start) && live(EVENT, end), INVALID_HANDLE);
	REQUIRE(start->reached && end->reached, NOT_READY);
	return *milliseconds = std::chrono::duration<float, std::milli>(end->time - start->time).count(), SUCCESS;
}

int cuEventDestroy_v2(Event *e) {
	IN_CONTEXT;
	REQUIRE(live(EVENT, e), INVALID_HANDLE);
	return destroy(EVENT, e);
}

} // extern "C"
