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

namespace {

enum {
	SUCCESS = 0, INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NOT_INITIALIZED = 3, NO_DEVICE = 100, INVALID_DEVICE = 101,
	INVALID_IMAGE = 200, INVALID_CONTEXT = 201, INVALID_HANDLE = 400, ILLEGAL_STATE = 401, NOT_FOUND = 500,
	NOT_READY = 600, CAPTURE_UNSUPPORTED = 900, CAPTURE_WRONG_THREAD = 908, UNKNOWN = 999,
};

using Work = std::vector<std::function<void()>>;
struct Stream {
	Work pending, *captured = nullptr;
};
struct Event {
	bool reached = false;
	std::chrono::steady_clock::time_point time;
};
struct Function {
	void (*launch)(unsigned groups, unsigned threads, void **arguments);
	int arity;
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

int submit(Stream *s, std::function<void()> work) { return (s->captured ? *s->captured : s->pending).push_back(work), SUCCESS; }
int copy(Stream *s, char *to, const char *from, size_t bytes) { return submit(s, [=] { memcpy(to, from, bytes); }); }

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

int cuDeviceGetName(char *name, int room, int d) {
	INITIALIZED;
	REQUIRE(d == 7, INVALID_DEVICE);
	return snprintf(name, room, "Driver double"), SUCCESS;
}

// DOUBLE_CAPABILITY is the compute capability, 90 by default.
int cuDeviceGetAttribute(int *value, int attribute, int d) {
	INITIALIZED;
	REQUIRE(d == 7 && (attribute == 75 || attribute == 76), INVALID_VALUE);
	const int capability = setting("DOUBLE_CAPABILITY", 90);
	return *value = attribute == 75 ? capability / 10 : capability % 10, SUCCESS;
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
	const int *arity = (int *)dlsym(m->library, (name + std::string("_arity")).c_str());
	REQUIRE(arity != nullptr, NOT_FOUND);
	m->functions[name] = {(decltype(Function::launch))dlsym(m->library, (name + std::string("_launch")).c_str()), *arity};
	return create(FUNCTION, f, &m->functions[name]);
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
	REQUIRE(live(FUNCTION, f), INVALID_HANDLE);
	REQUIRE(gx >= 1 && gx <= INT32_MAX && bx >= 1 && bx <= 1024 && f->arity * 8 <= 4096, INVALID_VALUE);
	REQUIRE(gy == 1 && gz == 1 && by == 1 && bz == 1 && shared == 0 && extra == nullptr, INVALID_VALUE); // all that is modelled
	std::vector<uint64_t> values;
	for (int i = 0; i < f->arity; i++) values.push_back(*(uint64_t *)arguments[i]);
	return submit(s, [=, launch = f->launch]() mutable {
		std::vector<void *> pointers;
		for (uint64_t &value : values) pointers.push_back(&value);
		launch(gx, bx, pointers.data());
	});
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
	return capturing = s, s->captured = new Work, SUCCESS;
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
