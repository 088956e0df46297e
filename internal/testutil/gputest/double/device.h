// What NVRTC builds in, for a host compiler. The threads of a group take turns from barrier to barrier.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>

#define __global__
#define __device__
#define __forceinline__ inline
#define __shared__ static
#define __launch_bounds__(threads)

struct alignas(8) uint2 { unsigned x, y; };
struct alignas(16) uint4 { unsigned x, y, z, w; };
static struct { unsigned x; } threadIdx, blockIdx;

#define SINGLE(name) static inline float name(float x) { return __builtin_##name##f(x); }
SINGLE(exp) SINGLE(expm1) SINGLE(log) SINGLE(log1p) SINGLE(tanh) SINGLE(erf) SINGLE(erfc)
SINGLE(sqrt) SINGLE(fabs) SINGLE(floor) SINGLE(ceil) SINGLE(rint)
static inline double floor(double x) { return __builtin_floor(x); }
static inline float pow(float x, float y) { return __builtin_powf(x, y); }
static inline float fmin(float x, float y) { return __builtin_fminf(x, y); }
static inline float fmax(float x, float y) { return __builtin_fmaxf(x, y); }
#define fmaf __builtin_fmaf

static inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
static inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
static inline float from_half(unsigned short bits) { return __builtin_bit_cast(_Float16, bits); }
static inline unsigned short to_half(float x) { return __builtin_bit_cast(unsigned short, (_Float16)x); }

static inline unsigned __byte_perm(unsigned low, unsigned high, unsigned picks) {
	const uint64_t bytes = (uint64_t)high << 32 | low;
	unsigned picked = 0;
	for (int i = 0; i < 4; i++) picked |= (bytes >> (picks >> 4 * i & 7) * 8 & 0xff) << 8 * i;
	return picked;
}

static inline int __dp4a(int a, int b, int c) {
	unsigned sum = c;
	for (int i = 0; i < 32; i += 8) sum += (int8_t)(a >> i) * (int8_t)(b >> i);
	return sum;
}

namespace host {

const unsigned max_threads = 1024;
struct Fiber {
	ucontext_t context;
	bool done;
	alignas(16) char stack[64 << 10];
};
static Fiber fibers[max_threads], *running;
static ucontext_t scheduler;
static void (*kernel)(void **arguments);
static void **arguments;

static void diverged() {
	fprintf(stderr, "the threads of group %u do not all reach a barrier\n", blockIdx.x);
	abort();
}

static void start(Fiber &f) {
	getcontext(&f.context);
	f.context.uc_stack = {.ss_sp = f.stack, .ss_size = sizeof f.stack};
	f.context.uc_link = &scheduler;
	f.done = false;
	makecontext(&f.context, [] { kernel(arguments), running->done = true; }, 0);
}

static bool resume(unsigned thread) {
	threadIdx.x = thread, running = &fibers[thread];
	swapcontext(&scheduler, &running->context);
	running = nullptr;
	return fibers[thread].done;
}

static void run_group(unsigned threads) {
	start(fibers[0]);
	if (resume(0)) { // with no barrier, the rest need no fiber
		for (threadIdx.x = 1; threadIdx.x < threads; threadIdx.x++) kernel(arguments);
		return;
	}
	for (unsigned t = 1; t < threads; t++) {
		start(fibers[t]);
		if (resume(t)) diverged();
	}
	// The order turns round at each barrier, so that a missing one shows.
	bool done = false;
	for (bool backward = true; !done; backward = !backward) {
		done = resume(backward ? threads - 1 : 0);
		for (unsigned t = 1; t < threads; t++) {
			if (resume(backward ? threads - 1 - t : t) != done) diverged();
		}
	}
}

template <class... Parameters> static void call(void (*f)(Parameters...), void **a) {
	static_assert(((sizeof(Parameters) == 8) && ...));
	struct InOrder {
		InOrder(void (*f)(Parameters...), Parameters... values) { f(values...); }
	};
	InOrder{f, *(Parameters *)*a++...};
}

template <class... Parameters> constexpr int arity(void (*)(Parameters...)) { return sizeof...(Parameters); }

static void launch(void (*f)(void **), unsigned groups, unsigned threads, void **a) {
	kernel = f, arguments = a;
	for (blockIdx.x = 0; blockIdx.x < groups; blockIdx.x++) run_group(threads);
}

} // namespace host

static inline void __syncthreads() {
	if (host::running == nullptr) host::diverged();
	swapcontext(&host::running->context, &host::scheduler);
}

// Gives the driver a way into a kernel.
#define EXPORT(name) \
	extern "C" const int name##_arity = host::arity(name); \
	extern "C" void name##_launch(unsigned groups, unsigned threads, void **arguments) { \
		host::launch([](void **a) { host::call(name, a); }, groups, threads, arguments); \
	}
