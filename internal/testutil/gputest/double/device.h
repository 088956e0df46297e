// What NVRTC builds in, and what the kernel text writes as PTX, for a host compiler.

#include "machine.h"

static Machine *machine;

#define __global__
#define __device__
#define __forceinline__ inline
#define __shared__ static
#define __launch_bounds__(...)

struct alignas(8) uint2 { unsigned x, y; };
struct alignas(16) uint4 { unsigned x, y, z, w; };
#define threadIdx (machine->thread)
#define blockIdx (machine->block)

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

static inline unsigned dot4(unsigned a, unsigned b, unsigned sum) {
	for (int i = 0; i < 32; i += 8) sum += (int8_t)(a >> i) * (int8_t)(b >> i);
	return sum;
}

static inline void __syncthreads() { machine->barrier(); }

#define GRID_CONTROL(action) machine->grid_control(action)
#define PREDICATE(condition) machine->predicate(condition)
#define AT(type, address) (*(type *)machine->access(address, sizeof(type)))

#define MMA_4_2(shape, r, d, a, b) machine->mma(shape, 4, 2, d, a, b)
#define MMA_2_1(shape, r, d, a, b) machine->mma(shape, 2, 1, d, a, b)
#define MMA_1_1(shape, r, d, a, b) machine->mma(shape, 1, 1, d, a, b)
#define LDMATRIX(options, r, from) machine->ldmatrix(options, r, from)

template <int BYTES> static void copy_async(uint32_t to, const void *from, int copied) { machine->copy_async(to, from, BYTES, copied); }
static inline void commit_copies() { machine->commit_copies(); }
template <int PENDING> static void await_copies() { machine->await_copies(PENDING); }
template <int BYTES> static void store_shared(uint32_t to, const uint32_t *words) { machine->store_shared(to, words, BYTES); }
static inline void load_shared_16(uint32_t *words, uint32_t from) { machine->load_shared(words, from, 16); }
static inline uint32_t dynamic_shared() { return 0; }

// cvt.rna rounds to nearest, and ties away from zero.
static inline uint32_t to_tf32(uint32_t bits) { return (bits & 0x7f800000) == 0x7f800000 ? bits : (bits + 0x1000) & 0xffffe000; }

namespace host {

template <class... Parameters> static void call(void (*f)(Parameters...), const uint64_t *a) {
	static_assert(((sizeof(Parameters) == 8) && ...));
	struct InOrder {
		InOrder(void (*f)(Parameters...), Parameters... values) { f(values...); }
	};
	InOrder{f, (Parameters)*a++...};
}

template <class... Parameters> constexpr int arity(void (*)(Parameters...)) { return sizeof...(Parameters); }

} // namespace host

// Gives the driver a way into a kernel.
#define EXPORT(threads, name) \
	extern "C" const Entry name##_entry = { \
		[](Machine *m, const uint64_t *a) { machine = m, host::call(name, a); }, host::arity(name), threads, __CUDA_ARCH__ / 10};
