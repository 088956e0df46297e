// The prelude for CUDA, which needs no header. Compile with --fmad=false: only mad may fuse.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long i64;
typedef double Coordinate;

#define KERNEL(...) extern "C" __global__ __launch_bounds__(__VA_ARGS__)
#define INLINE static __device__ __forceinline__
#define METHOD __device__ __forceinline__
#define GLOBAL
#define LOCAL
#define SHARED __shared__
#define RESTRICT __restrict__
#define THREAD (threadIdx.x % THREADS) // which tells the compiler its range
#define GROUP blockIdx.x
#define BARRIER __syncthreads()

// Under programmatic dependent launch, a kernel starts while the one ahead of it still writes the
// arena. It must await that one before it touches a tensor. Nor may it promise that the arena is
// read-only: the compiler would then use non-coherent loads, which it may move ahead of the wait.
#if OVERLAP
#define READ_ONLY
#define RELEASE_NEXT_LAUNCH GRID_CONTROL("launch_dependents")
#define AWAIT_LAST_LAUNCH GRID_CONTROL("wait")
#else
#define READ_ONLY RESTRICT
#define RELEASE_NEXT_LAUNCH
#define AWAIT_LAST_LAUNCH
#endif

INLINE float as_float(u32 bits) { return __uint_as_float(bits); }
INLINE u32 as_uint(float x) { return __float_as_uint(x); }
INLINE float mad(float a, float b, float c) { return fmaf(a, b, c); }

// Byte i of the result is the byte of high:low that hexadecimal digit i of picks names.
INLINE u32 pick_bytes(u32 low, u32 high, u32 picks) { return __byte_perm(low, high, picks); }

#ifdef __CUDACC_RTC__ // a host compiler brings its own
#define GRID_CONTROL(action) asm volatile("griddepcontrol." action ";" ::: "memory")

// Each access to global memory is an AT, under a PREDICATE that all of the warp evaluates.
#define PREDICATE(condition) (condition)
#define AT(type, address) (*(type *)(address))

// Adds the products of four pairs of signed bytes to sum. NVRTC has __dp4a only from 12.3 on.
INLINE u32 dot4(u32 a, u32 b, u32 sum) {
	asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
	return sum;
}

INLINE float from_half(u16 bits) {
	float x;
	asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
	return x;
}

INLINE u16 to_half(float x) {
	u16 bits;
	asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
	return bits;
}

#if __CUDA_ARCH__ >= 800
#define HAS_AMPERE_ARITHMETIC
INLINE u32 to_halves(float low, float high) {
	u32 bits;
	asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
	return bits;
}

INLINE float min_or_nan(float x, float y) {
	asm("min.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(y));
	return x;
}

INLINE float max_or_nan(float x, float y) {
	asm("max.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(y));
	return x;
}
#endif
#endif
